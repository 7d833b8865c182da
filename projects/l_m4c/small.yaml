# A small L-M4C on your own data: add dataset_config.ocr_captions.root=DIR.
includes:
  - ../../configs/recipes/small.yaml

model: l_m4c
model_config:
  l_m4c:
    transformer: {hidden_size: 128, layers: 2, heads: 4, feed_forward_size: 256, dropout: 0.2}
    decoding: {repetition_mask: word, copy_unknown: true}
    fc7_size: 0
    initial_word_score: -6.0
    text_encoder: null
