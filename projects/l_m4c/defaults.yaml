# L-M4C-DG on TextCaps: DistilBERT and GloVe.
includes:
  - ../../configs/recipes/lighter.yaml

model: l_m4c
