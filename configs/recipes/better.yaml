# The options that beat the papers' recipes on little data; docs/performance.md has their gains.
# An experiment adds the losses, whose schedule is its own.
dataset_config:
  ocr_captions: &data
    captions_per_example: 5
    processors:
      answer_processor:
        params: {whole_tokens: true}
  textcaps_ocr: *data
  coco_ocr: *data

model_config:
  l_m4c: &options
    token_traits: true
    reading_order: true
    spelling_swap: 0.8
    spelling_dropout: 0.5
    decoding:
      repetition_mask: word
      no_loops: true
      common_words: [a, the, "on", of, with, is, and, in, it, to, an, for]
      dangling_words:
        [a, an, and, are, at, by, called, for, from, has, in, is, its, letter, letters, named, number,
         numbers, of, "on", or, reads, saying, says, that, the, titled, to, which, with, word, words]
      sum_sources: true
  l_cnmt: *options
  anchor_captioner: *options
