# Anchor-Captioner at the paper's size. `transformer` sizes each of the two captioners.
# ../decoding.yaml has the keys of `decoding`.
model_config:
  anchor_captioner:
    model: anchor_captioner
    transformer: {hidden_size: 768, layers: 4, heads: 12, feed_forward_size: 3072, dropout: 0.1}
    fc7_size: 2048  # outputs of the detector's fine-tuned layer; 0 for none
    initial_word_score: 0.0  # about -log(vocabulary size) spares a short run from unlearning 0.5
    finetune_lr_scale: 0.1  # for fc7 and any text encoder
    fusion_layers: 2
    anchor: learnt  # or the largest or central box, none, or truth (an oracle)
    graph: rnn  # built by rnn, single or multiple; or all, around, random, or truth (an oracle)
    training_graph: caption  # the true graph of the caption being learnt; the paper: predicted
    streams: shared  # the visual captioner reads the final words; separate: its own draft
    confidence: never  # OCR confidence as an input: required, if_present or never
    token_traits: false  # embed each token's place, length and case
    reading_order: false  # tell the pointer which tokens follow the last word
    copy_classes: false  # on data without pixels, point at class names too
    spelling_swap: 0.0  # the share of OCR tokens that get another's spelling in training
    spelling_dropout: 0.0
    losses:
      - {type: anchor_bce, params: {weight: 1.0}}
      - {type: graph_bce, params: {weight: 1.0}}
      - {type: draft_bce, params: {weight: 1.0}}
      - {type: caption_bce, params: {weight: 1.0}}
