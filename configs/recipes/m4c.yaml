# M4C-Captioner's own recipe on TextCaps, with fastText for OCR tokens.
includes:
  - ./base.yaml

datasets: textcaps_ocr

optimizer:
  type: Adam
  params: {lr: 1.0e-4, eps: 1.0e-8, weight_decay: 0}

training:
  batch_size: 128
  cpu_piece_size: 8
  max_updates: 12000
  lr_steps: [10000, 11000]
  evaluation_interval: 1000
  checkpoint_interval: 1000
