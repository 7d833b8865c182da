# The demo's data and schedule, with a network, a loss and a metric from my_model/.
includes: [configs/recipes/demo.yaml]

env:
  user_dir: my_model
model: gru_captioner

model_config:
  gru_captioner:
    losses:
      - type: caption_softmax
      - {type: entropy_bonus, params: {weight: 0.05}}

evaluation:
  metrics: [cider, copies_text]

optimizer:
  params: {lr: 4.0e-3}

training:
  max_updates: 900
  lr_steps: [700]
  evaluation_interval: 300
  checkpoint_interval: 100
