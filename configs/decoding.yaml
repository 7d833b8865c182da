# The defaults of model_config.<model>.decoding, for every model.
repetition_mask: none  # none; word bans every source of a used word; index only the one used
common_words: [a, the, "on", of, with, is, and, in, that, it, to, '"', says, an, has, for, sign]
copy_unknown: false  # give the score of <unk>, which is never written, to the best OCR token
no_loops: false  # no word twice in a row, and no three words twice
dangling_words: []  # a caption may not end on these
sum_sources: false  # a word's probability is that of all its sources; for caption_softmax
consensus: 0  # draw so many captions, and keep the one that agrees best with the others
beam_size: 1
num_captions: 1  # one for each of the best anchors, or else the best of a beam at least as wide

# For models with anchors.
anchor_words: []  # OCR tokens that spell one of these are the first anchors
graph_threshold: 0.5  # a token joins a learnt graph above this probability
further_threshold: null  # replaces it for all but an image's first anchor
skip_repeats: true  # an anchor that repeats a graph or a caption gives way to the next
draft_only: false  # write the visual captioner's draft, with <unk> for text

# For models that write word pieces.
unread_names: 0.0  # each piece of a name that the OCR lacks needs this probability; 0 allows any
