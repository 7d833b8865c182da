# A small Anchor-Captioner on your own data: add dataset_config.ocr_captions.root=DIR.
includes:
  - ../../configs/recipes/small.yaml

model: anchor_captioner

model_config:
  anchor_captioner:
    transformer: {layers: 1}
    fusion_layers: 1
    decoding: {graph_threshold: 0.1, further_threshold: 0.3}
