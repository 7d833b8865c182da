# The recipe of L-M4C and L-CNMT on TextCaps, with GloVe for OCR tokens.
includes:
  - ./base.yaml

datasets: textcaps_ocr
dataset_config:
  textcaps_ocr:
    processors:
      context_processor:
        type: glove_ocr
        params:
          vectors_file: glove.6B.300d.txt
          word_list: textvqa/defaults/extras/vocabs/vocabulary_100k.txt
          unknown_value: 0.3

optimizer:
  type: Adam
  params: {lr: 1.0e-4, eps: 1.0e-8, weight_decay: 0}

training:
  batch_size: 16
  cpu_piece_size: 8
  update_frequency: 4
  max_updates: 24000
  lr_steps: [10000, 11000]
  evaluation_interval: 4000
  checkpoint_interval: 4000
