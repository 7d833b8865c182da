# TextCaps in MMF's official layout. Relative paths are under data_dir.
includes:
  - ../downloads.yaml

dataset_config:
  textcaps_ocr:
    data_dir: ${env.data_dir}/datasets
    annotations:
      train: [textcaps/defaults/annotations/imdb_train.npy]
      val: [textcaps/defaults/annotations/imdb_val_filtered_by_image_id.npy]
      test: [textcaps/defaults/annotations/imdb_test_filtered_by_image_id.npy]
    balance: false  # draw from each training file equally often
    features:  # "objects,OCR" for each annotation file; each an LMDB or a folder of .npy files
      train: &features
        - textvqa/defaults/features/open_images/detectron.lmdb,textvqa/ocr_en/features/ocr_en_frcn_features.lmdb
      val: *features
      test: *features
    extractor: detectron-fc6  # stored with the weights, which refuse features of another name
    fc7_dirs:  # the first that has fc7_w.pkl is used
      - ${env.data_dir}/models/detectron.defaults
      - ${env.data_dir}/models/detectron.vmb_weights
    max_features: 100  # objects per image
    captions_per_example: 1  # in training; those of one example share the image's encoding
    use_ocr: true
    word_vectors: null  # shorthand for a context_processor: a GloVe text file or a fastText .bin
    processors:
      context_processor:
        type: fasttext_ocr
        params: {}
      phoc_processor:
        type: phoc_ocr
        params: {}
      answer_processor:
        type: copy_caption
        params:
          vocab_file: textcaps/defaults/extras/vocabs/vocab_textcaps_threshold_10.txt
          max_length: 50  # OCR tokens per image
          max_copy_steps: 30  # words per caption
          whole_tokens: false  # learn to copy Coca-Cola or 3.50 as one word
