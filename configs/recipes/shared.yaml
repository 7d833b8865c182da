# An image's five captions share its encoding, which trains about three times as fast. A batch
# then holds a fifth of the images, so results can differ from the papers'. Include it last.
dataset_config:
  textcaps_ocr: &data {captions_per_example: 5}
  coco_ocr: *data
  ocr_captions: *data
training:
  batch_size: 26  # images, with 130 captions
  update_frequency: 1
