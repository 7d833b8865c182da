"""PHOC: which letters, digits and common bigrams fall in which part of a word."""

import re
from functools import lru_cache

import numpy as np

PHOC_SIZE = 604
_ALPHABET = {char: index for index, char in enumerate("abcdefghijklmnopqrstuvwxyz0123456789")}
_BIGRAM_LIST = (
    "th he in er an re es on st nt en at ed nd to or ea ti ar te ng al it as is "
    "ha et se ou of le sa ve ro ra ri hi ne me de co ta ec si ll so na li la el"
)
_BIGRAMS = {pair: index for index, pair in enumerate(_BIGRAM_LIST.split())}
_OUTSIDE_ALPHABET = re.compile("[^a-z0-9]")
# Per item width in characters: its index, the levels that it is counted at, and its first bit.
_ITEMS = {1: (_ALPHABET, (2, 3, 4, 5), 0), 2: (_BIGRAMS, (2,), 504)}


@lru_cache(maxsize=4096)
def phoc(word: str) -> np.ndarray:
    """(604,) bool. Callers share it, and must not change it."""
    letters = _OUTSIDE_ALPHABET.sub("", word.lower())
    vector = np.zeros(PHOC_SIZE, bool)
    bits = [
        offset + items[item]
        for width, (items, _, _) in _ITEMS.items()
        for start, offset in _placements(len(letters), width)
        if (item := letters[start : start + width]) in items
    ]
    vector[bits] = True
    return vector


@lru_cache(maxsize=256)
def _placements(length: int, width: int) -> list[tuple[int, int]]:
    """(item start, first bit of a region) for each region that holds half of the item or more.

    All of this is float32, as in the C original: exact arithmetic breaks ties differently.
    """
    items, levels, first_bit = _ITEMS[width]
    region = np.concatenate([np.arange(level, dtype=np.float32) for level in levels])
    level = np.repeat(levels, levels).astype(np.float32)
    position = np.arange(length - width + 1, dtype=np.float32)[:, None]
    start, end = position / length, (position + width) / length
    overlap = np.minimum(end, (region + 1) / level) - np.maximum(start, region / level)
    inside = np.argwhere(overlap / (end - start) >= 0.5).tolist()
    return [(item, first_bit + column * len(items)) for item, column in inside]
