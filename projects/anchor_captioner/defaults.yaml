# Anchor-Captioner on TextCaps, with the paper's recipe.
includes:
  - ../../configs/recipes/base.yaml

model: anchor_captioner
datasets: textcaps_ocr

optimizer:
  type: Adamax
  params: {lr: 2.0e-4, eps: 1.0e-8, weight_decay: 0}

training:
  batch_size: 128
  cpu_piece_size: 8
  max_updates: 12000
  lr_steps: [6000, 10000]
  evaluation_interval: 500
  checkpoint_interval: 500
