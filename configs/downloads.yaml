# Where missing files come from. A run fetches an entry only when it needs one of its files.
# An archive that is already in its folder, under the name in its url, is verified, used and kept.
#   folder, provides  what the entry puts on disk; the rest of an archive is not unpacked
#   sha256            or `magic`, the first bytes in hex, where no checksum is published
#   unpacked_ratio    for archives: an estimate of unpacked size / archive size, for the disk check
#   by_hand           where to look when there is no link that can be verified
downloads:
  textcaps_annotations:
    url: https://dl.fbaipublicfiles.com/mmf/data/datasets/textcaps/defaults/annotations/annotations.tar.gz
    sha256: cfbe34a0653d18155e5b7de37724888e51c6b0e573fe436bc22ec074338d5456
    folder: ${env.data_dir}/datasets/textcaps/defaults/annotations
    provides:
      - imdb_train.npy
      - imdb_val.npy
      - imdb_val_filtered_by_image_id.npy
      - imdb_test_filtered_by_image_id.npy
    unpacked_ratio: 6
  textcaps_extras:
    url: https://dl.fbaipublicfiles.com/mmf/data/datasets/textcaps/defaults/extras.tar.gz
    sha256: 6a92426b646b61eefef8d42ca38bd852375d13c7edd3cf511201633bc16aa14c
    folder: ${env.data_dir}/datasets/textcaps/defaults
    provides: [extras/vocabs/vocab_textcaps_threshold_10.txt]
    unpacked_ratio: 3
  textvqa_extras:
    url: https://dl.fbaipublicfiles.com/mmf/data/datasets/textvqa/defaults/extras.tar.gz
    sha256: 68dc3b4aeffe4dce24ebb5d373baf0c304fbfbec73f0c1550118a85e90286e38
    folder: ${env.data_dir}/datasets/textvqa/defaults
    provides: [extras/vocabs/vocabulary_100k.txt]
    unpacked_ratio: 3
  object_features:
    url: https://dl.fbaipublicfiles.com/mmf/data/datasets/textvqa/defaults/features/features.tar.gz
    sha256: 960f69c651f5c6532b4e9d8310597aa8d21c65074768c9702ea822e4b2867a0d
    folder: ${env.data_dir}/datasets/textvqa/defaults/features
    provides: [open_images/detectron.lmdb]
    unpacked_ratio: 1.5
  ocr_features:
    url: https://dl.fbaipublicfiles.com/mmf/data/datasets/textvqa/ocr_en/features/features.tar.gz
    sha256: 3542dff9338540ff2add59bb2db290d9ea5f82a4f21ab07fe39351a82b699ee0
    folder: ${env.data_dir}/datasets/textvqa/ocr_en/features
    provides: [ocr_en_frcn_features.lmdb]
    unpacked_ratio: 5
  coco_annotations:
    url: https://dl.fbaipublicfiles.com/mmf/data/datasets/coco/m4c_captioner/annotations/annotations.tar.gz
    sha256: 828a7a4310a6eddf2d13b9a6b11ca6877cb988680f2fbc838b600f6d8e4dcbfc
    folder: ${env.data_dir}/datasets/coco/m4c_captioner/annotations
    provides:
      - imdb_karpathy_train.npy
      - imdb_karpathy_val_filtered_by_image_id.npy
      - imdb_karpathy_test_filtered_by_image_id.npy
    unpacked_ratio: 6
  coco_extras:
    url: https://dl.fbaipublicfiles.com/mmf/data/datasets/coco/m4c_captioner/extras.tar.gz
    sha256: a859c41693abb40362b5d0a2d844e612713103ff4fef1159e0351c34e5e6fb46
    folder: ${env.data_dir}/datasets/coco/m4c_captioner
    provides: [extras/vocabs/vocab_joint_textcaps_coco_threshold_10.txt]
    unpacked_ratio: 3
  coco_object_features:
    url: https://dl.fbaipublicfiles.com/mmf/data/datasets/coco/m4c_captioner/features/features.tar.gz
    sha256: b36428b7aac2c1b46d4fa75155ea7cd0f9a94444481563c87a5af64dd05e315f
    folder: ${env.data_dir}/datasets/coco/m4c_captioner/features
    provides: [detectron.lmdb]
    unpacked_ratio: 1.5
  coco_ocr_features:
    url: https://dl.fbaipublicfiles.com/mmf/data/datasets/coco/ocr_en/features/features.tar.gz
    sha256: 8d4d67e878208568934c2c3fb1c304f5073b5a89a25a59938d182e360e23473f
    folder: ${env.data_dir}/datasets/coco/ocr_en/features
    provides: [ocr_en_frcn_features.lmdb]
    unpacked_ratio: 5
  fc7:
    url: https://dl.fbaipublicfiles.com/mmf/data/models/detectron/vmb_weights.tar.gz
    sha256: 582d85748b2df60e3c6e045b8213c0fd7084054483a3388c55aed5b25bbc3c93
    folder: ${env.data_dir}/models/detectron.vmb_weights
    provides: [fc7_w.pkl, fc7_b.pkl]
    unpacked_ratio: 2
  glove:
    url: https://nlp.stanford.edu/data/glove.6B.zip
    sha256: 617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb
    folder: ${env.cache_dir}
    provides: [glove.6B.300d.txt]
    unpacked_ratio: 2  # with the memory-mapped copy
  fasttext:
    url: https://dl.fbaipublicfiles.com/pythia/pretrained_models/fasttext/wiki.en.bin
    magic: ba164f2f
    folder: ${env.cache_dir}
    provides: [wiki.en.bin]
  cnmt_annotations:
    by_hand: the Google Drive links in the README of https://github.com/wzk1015/CNMT
    folder: ${env.data_dir}/datasets/textcaps/defaults/annotations_cnmt
    provides:
      - imdb_train.npy
      - imdb_val_filtered_by_image_id.npy
      - imdb_test_filtered_by_image_id.npy
  caffe2_features:  # the address is from CNMT's README, which gives no checksum
    by_hand: >-
      https://dl.fbaipublicfiles.com/pythia/features/open_images.tar.gz (unpack it, and move or
      link its folder open_images/detectron_fix_100/fc6 to this name)
    folder: ${env.data_dir}/datasets/textvqa/caffe2/features
    provides: [open_images/detectron.lmdb]
