# A frozen SmolVLM and a small adapter. ../decoding.yaml has the keys of `decoding`.
model_config:
  anchor_vlm:
    model: anchor_vlm
    backbone: HuggingFaceTB/SmolVLM-500M-Instruct  # or ...-256M-Instruct, or a folder with either
    rank: 16  # of the adapter
    first_layer: 14  # those below it have no adapter, and need no gradient
    losses:
      - type: caption_softmax
    decoding:
      beam_size: 3
      unread_names: 0.7
      no_loops: true
      dangling_words:
        [a, an, and, as, at, by, for, from, has, in, is, its, of, or, reads, says, that, the, their, to, with]
