# The paper's recipe, but an image's five captions share its encoding.
includes:
  - ./defaults.yaml
  - ../../configs/recipes/shared.yaml

training:
  batch_size: 13  # images, with 65 captions
