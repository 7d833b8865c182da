"""Writes word-vector files with random values."""

import struct
from itertools import cycle
from pathlib import Path

import numpy as np

_DISTINCT_ROWS = 10_000  # a larger file repeats them


def write_glove(path: Path, words: list[str], size: int) -> None:
    rows = np.random.default_rng(0).normal(size=(min(len(words), _DISTINCT_ROWS), size))
    texts = cycle(" ".join(f"{number:.5f}" for number in row) for row in rows.tolist())
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{word} {text}\n" for word, text in zip(words, texts, strict=False))


def write_fasttext(
    path: Path,
    words: list[str],
    size: int,
    buckets: int = 200,
    shortest: int = 3,
    longest: int = 6,
    version: int = 12,
    model: int = 2,
) -> None:
    """A model that the fasttext library itself loads."""
    arguments = (size, 5, 5, 1, 5, 1, 2, model, buckets, shortest, longest, 100, 1e-4)
    with path.open("wb") as file:
        file.write(struct.pack("<2i12id", 793712314, version, *arguments))
        file.write(struct.pack("<3i2q", len(words), len(words), 0, 10 * len(words), -1))
        for word in words:
            file.write(word.encode() + struct.pack("<xqb", 10, 0))
        for rows in (len(words) + buckets, len(words)):
            file.write(struct.pack("<?2q", False, rows, size))
            shape = min(rows, _DISTINCT_ROWS), size
            block = np.random.default_rng(0).standard_normal(shape, np.float32)
            for first in range(0, rows, _DISTINCT_ROWS):
                file.write(block[: rows - first].data)
