# A small L-M4C on your own data: add dataset_config.ocr_captions.root=DIR.
includes:
  - ../../configs/recipes/small.yaml

model: l_m4c
