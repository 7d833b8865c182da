# A few hundred or thousand prepared images, on a CPU, with no download.
includes:
  - ./base.yaml
  - ./better.yaml

datasets: ocr_captions

model_config:
  l_m4c: &small
    transformer: &size {hidden_size: 64, layers: 2, heads: 4, feed_forward_size: 256, dropout: 0.3}
    fc7_size: 0
    text_encoder: null
    copy_classes: true  # where the data has them in place of pixels
    losses:
      - type: caption_softmax
      - &reward {type: self_critical, params: {weight: 10.0, samples: 8, after: 240}}
  l_cnmt: *small
  anchor_captioner:
    transformer: *size
    fc7_size: 0
    copy_classes: true
    losses:
      - type: anchor_bce
      - type: graph_bce
      - type: draft_softmax
      - type: caption_softmax
      - *reward

optimizer:
  type: AdamW
  params: {lr: 3.0e-3, weight_decay: 0.5}

training:
  seed: 1
  batch_size: 16  # images, each with five captions
  num_workers: 0
  max_updates: 480
  warmup_iterations: 20
  lr_steps: [200, 420]
  lr_ratio: 0.33
  evaluation_interval: 120
  checkpoint_interval: 480
