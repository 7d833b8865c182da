"""The built-in data set: generated pictures of labelled objects, with generated captions."""
