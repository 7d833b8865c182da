# The options of better.yaml on all of TextCaps, where they have NOT been measured. The noise and
# the schedule are guesses for that much data. Include it after a recipe.
includes:
  - ./better.yaml

model_config:
  l_m4c: &best
    <<: &options {spelling_swap: 0.1, spelling_dropout: 0.1}
    losses:
      - type: caption_softmax
      - &reward {type: self_critical, params: {weight: 10.0, samples: 5, after: 12000}}
  l_cnmt: *best
  anchor_captioner:
    <<: *options
    losses:
      - type: anchor_bce
      - type: graph_bce
      - type: draft_softmax
      - type: caption_softmax
      - *reward

training:
  batch_size: 26  # images, with 130 captions
  update_frequency: 1
  max_updates: 16000
  lr_steps: [10000]
  evaluation_interval: 1000
  checkpoint_interval: 1000
