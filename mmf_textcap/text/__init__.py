"""Words: tokenising, the vocabulary, word vectors, PHOC and training targets."""
