# The built-in scenes, on a CPU, with no download.
includes:
  - ./base.yaml

datasets: ocr_captions
dataset_config:
  ocr_captions:
    scenes: {train: 3000, val: 200, test: 200}

optimizer:
  type: Adam
  params: {lr: 1.0e-3}

training:
  seed: 1
  batch_size: 32
  num_workers: 0
  max_updates: 2000
  warmup_iterations: 100
  lr_steps: [1700]
  evaluation_interval: 500
  checkpoint_interval: 500
