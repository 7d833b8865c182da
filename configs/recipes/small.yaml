# A few hundred or thousand prepared images, on a CPU, with no download.
includes:
  - ./base.yaml

datasets: ocr_captions

optimizer:
  type: AdamW
  params: {lr: 1.0e-3, weight_decay: 0.5}

training:
  seed: 1
  batch_size: 32
  num_workers: 0
  max_updates: 1500
  warmup_iterations: 100
  lr_steps: [1200]
  evaluation_interval: 150
  checkpoint_interval: 1500
