# MMF's own model and data set, with three of our processors in place of its own.
# The bundled MMF has no default files, so every key is given.
model: m4c_captioner
datasets: textcaps
run_type: train

env:
  user_dir: mmf_textcap  # registers our processors
  data_dir: ${oc.env:PWD}/example_data  # MMF wants it absolute

dataset_config:
  textcaps:
    data_dir: ${env.data_dir}
    zoo_requirements: [local]  # not in the zoo, so nothing is downloaded
    annotations: {train: [train.npy], val: [val.npy], test: [val.npy]}
    features:
      train: &features ["objects,ocr"]
      val: *features
      test: *features
    max_features: 100
    use_features: true
    use_ocr: true
    use_ocr_info: true
    use_order_vectors: true
    use_images: false
    depth_first: false
    fast_read: false
    processors:
      text_processor:
        type: distilbert_text  # for bert_tokenizer. Uncased, so that its ids are the model's BERT's
        params: {model_name: distilbert/distilbert-base-uncased, max_seq_length: 3}
      context_processor:
        type: glove_ocr  # for fasttext
        params: {vectors_file: "${env.data_dir}/vectors.txt", max_length: 50}
      phoc_processor:
        type: phoc_ocr  # for phoc, which needs a compiler
        params: {max_length: 50}
      answer_processor:
        type: m4c_caption
        params:
          vocab_file: vocabulary.txt
          preprocessor: &word {type: simple_word, params: {}}
          context_preprocessor: *word
          max_length: 50
          max_copy_steps: 8
          num_answers: 1
      copy_processor: {type: copy, params: {max_length: 100}}
      ocr_token_processor: *word

model_config:
  m4c_captioner:  # tiny, so that it trains in seconds
    model_data_dir: ${env.data_dir}
    lr_scale_frcn: 0.1
    lr_scale_mmt: 1.0
    text_bert_init_from_bert_base: false
    text_bert: {num_hidden_layers: 1, intermediate_size: 32, vocab_size: 103}  # up to [SEP]
    mmt: {hidden_size: 32, num_hidden_layers: 1, num_attention_heads: 2, intermediate_size: 64}
    obj: {mmt_in_dim: 16, dropout_prob: 0.1}
    ocr: {mmt_in_dim: 970, dropout_prob: 0.1}  # word vector 300, PHOC 604, fc7 16, order 50
    classifier:
      type: linear
      ocr_max_num: 50
      ocr_ptr_net: {hidden_size: 32, query_key_size: 32}
      params: {}
    remove_unk_in_pred: true
    losses:
      - type: m4c_decoding_bce_with_mask

optimizer:
  type: Adam
  params: {lr: 1.0e-2}

training:
  seed: 1
  batch_size: 4
  num_workers: 0
  max_updates: 60
  evaluation_interval: 60
  log_interval: 20
