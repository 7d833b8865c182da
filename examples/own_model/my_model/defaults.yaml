# Every key that an experiment may set under model_config.gru_captioner, beside `decoding`.
model_config:
  gru_captioner:
    hidden_size: 96
    losses: [caption_softmax]
    decoding: {no_loops: true}
