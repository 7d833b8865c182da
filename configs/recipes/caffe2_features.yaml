# The object features of the TextCaps paper and of CNMT, in place of MMF's later ones.
# docs/data.md says how to get them.
dataset_config:
  textcaps_ocr:
    extractor: detectron-fc6-caffe2
    features:
      train: &features
        - textvqa/caffe2/features/open_images/detectron.lmdb,textvqa/ocr_en/features/ocr_en_frcn_features.lmdb
      val: *features
      test: *features
