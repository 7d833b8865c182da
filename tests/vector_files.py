"""Writes word-vector files with random values."""

import struct

import numpy as np


def write_glove(path, words, size):
    rows = np.random.default_rng(0).normal(size=(len(words), size))
    lines = [" ".join([w, *(f"{n:.5f}" for n in row)]) for w, row in zip(words, rows, strict=True)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_fasttext(path, words, size, buckets=200, shortest=3, longest=6, version=12, model=2):
    """A model that the fasttext library itself loads."""
    arguments = (size, 5, 5, 1, 5, 1, 2, model, buckets, shortest, longest, 100, 1e-4)
    with path.open("wb") as file:
        file.write(struct.pack("<2i12id", 793712314, version, *arguments))
        file.write(struct.pack("<3i2q", len(words), len(words), 0, 10 * len(words), -1))
        for word in words:
            file.write(word.encode() + struct.pack("<xqb", 10, 0))
        for rows in (len(words) + buckets, len(words)):
            file.write(struct.pack("<?2q", False, rows, size))
            file.write(np.random.default_rng(0).standard_normal((rows, size), np.float32).data)
