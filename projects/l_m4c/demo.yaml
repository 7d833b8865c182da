# A small L-M4C on the built-in scenes.
includes:
  - ../../configs/recipes/demo.yaml

model: l_m4c
model_config:
  l_m4c:
    transformer: {hidden_size: 128, layers: 2, heads: 4, feed_forward_size: 256, dropout: 0.0}
    fc7_size: 0
    initial_word_score: -4.0
    text_encoder: null
