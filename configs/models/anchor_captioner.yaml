# Anchor-Captioner at the paper's size. `transformer` sizes each of the two captioners.
model_config:
  anchor_captioner:
    model: anchor_captioner
    transformer: {hidden_size: 768, layers: 4, heads: 12, feed_forward_size: 3072, dropout: 0.1}
    fc7_size: 2048  # outputs of the detector's fine-tuned layer; 0 for none
    initial_word_score: 0.0  # about -log(vocabulary size) spares a short run from unlearning 0.5
    finetune_lr_scale: 0.1  # for fc7 and any text encoder
    fusion_layers: 2
    training_graph: predicted  # as in the paper; caption: the true graph of the caption being learnt
    streams: shared  # the visual captioner reads the final words; separate: its own draft
    confidence: never  # OCR confidence as an input: required, if_present or never
    decoding:
      repetition_mask: none  # none; word bans every source of a used word; index only the one used
      common_words: [a, the, "on", of, with, is, and, in, that, it, to, '"', says, an, has, for, sign]
      copy_unknown: false  # give the score of <unk>, which is never written, to the best OCR token
    losses:
      - {type: anchor_bce, params: {weight: 1.0}}
      - {type: graph_bce, params: {weight: 1.0}}
      - {type: draft_bce, params: {weight: 1.0}}
      - {type: caption_bce, params: {weight: 1.0}}
