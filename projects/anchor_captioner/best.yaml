# Every option that helped on little data, on all of TextCaps. Not yet measured there.
includes:
  - ./defaults.yaml
  - ../../configs/recipes/best.yaml
