"""Reads the files that hold captions, OCR tokens and whole data sets."""
