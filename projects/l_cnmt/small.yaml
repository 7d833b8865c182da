# A small L-CNMT on your own data: add dataset_config.ocr_captions.root=DIR.
includes:
  - ../../configs/recipes/small.yaml

model: l_cnmt

model_config:
  l_cnmt: {confidence: if_present}
