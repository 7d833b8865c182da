# L-CNMT at the paper's size. ../decoding.yaml has the keys of `decoding`.
model_config:
  l_cnmt:
    model: l_cnmt
    transformer: {hidden_size: 768, layers: 4, heads: 12, feed_forward_size: 3072, dropout: 0.1}
    fc7_size: 2048  # outputs of the detector's fine-tuned layer; 0 for none
    initial_word_score: 0.0  # about -log(vocabulary size) spares a short run from unlearning 0.5
    finetune_lr_scale: 0.1  # for fc7 and any text encoder
    text_encoder:  # reads the empty question; null for none
      pretrained: distilbert/distilbert-base-cased  # a BERT or DistilBERT name or folder, or null
      token_types: false  # true for BERT
      question_length: 2  # "[CLS] [SEP]"; CNMT has 1
      hidden_size: 768
      layers: 3
      heads: 12
      feed_forward_size: 3072
      dropout: 0.1
    confidence: required  # OCR confidence as an input: required, if_present or never
    word_embedding: classifier  # embeds a previous word by its classifier row; or text_encoder
    proposal: null  # anchor_captioner's fusion_layers, anchor, graph and training_graph: see only a graph
    merge_scores: false  # add the copy scores of a word to its vocabulary score
    token_traits: false  # embed each token's place, length and case
    reading_order: false  # tell the pointer which tokens follow the last word
    copy_classes: false  # on data without pixels, point at class names too
    spelling_swap: 0.0  # the share of OCR tokens that get another's spelling in training
    spelling_dropout: 0.0
    decoding: {repetition_mask: word}
    losses:
      - type: caption_bce
