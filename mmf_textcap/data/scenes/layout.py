"""Invents a scene: which objects stand where, and what is written on them."""

import random
import zlib
from dataclasses import dataclass

from mmf_textcap.structures import Box

COLOURS = {
    "red": (200, 40, 40),
    "green": (40, 150, 60),
    "blue": (40, 80, 200),
    "yellow": (235, 210, 50),
    "orange": (240, 140, 30),
    "purple": (130, 60, 170),
    "black": (25, 25, 25),
    "white": (248, 248, 248),
}
# Width and height as fractions of the picture, at full scale.
LABELLED = {
    "bottle": (0.17, 0.62),
    "book": (0.21, 0.44),
    "sign": (0.23, 0.56),
    "box": (0.23, 0.28),
    "shirt": (0.23, 0.38),
}
PLAIN = {"ball": (0.13, 0.2), "cone": (0.13, 0.28)}
FLOOR = 0.86
PLACES = 4
SPLITS = ("train", "val", "test")
_ONSETS = [*"bcdfghjklmnprstvwz", "br", "ch", "cl", "dr", "fl", "gr", "pl", "sh", "st", "th", "tr"]
_VOWELS = [*"aeiouaeio", "ai", "ea", "oo", "ou", "y"]
_CODAS = [*"dklmnrstx", "ck", "ng", "nt", *[""] * 8]


@dataclass(frozen=True)
class Thing:
    kind: str
    colour: str
    box: Box
    words: list[str]  # its text, a word to a line; none on plain objects
    small_print: str | None  # written, but never worth a caption


def invent_scene(rng: random.Random, split: str) -> list[Thing]:
    """Two or three labelled things, the most prominent first, then any plain ones."""
    labelled = rng.sample(sorted(LABELLED), rng.choice([2, 2, 3]))
    kinds = labelled + rng.sample(sorted(PLAIN), rng.randint(1, PLACES - len(labelled)))
    colours, places = rng.sample(sorted(COLOURS), len(kinds)), rng.sample(range(PLACES), len(kinds))
    things: list[Thing] = []
    for kind, colour, place in zip(kinds, colours, places, strict=True):
        scale = rng.uniform(0.7, 0.8) if things else rng.uniform(0.95, 1)
        width, height = (scale * side for side in (LABELLED | PLAIN)[kind])
        left = place / PLACES + rng.uniform(0, 1 / PLACES - width)
        bottom = FLOOR + rng.uniform(0, 0.06)
        count = rng.choice([1, 2, 2]) if kind in LABELLED else 0
        words = [invent_word(rng, split) for _ in range(count)]
        small_print = invent_word(rng, split) if words and rng.random() < 0.4 else None
        box = (left, bottom - height, left + width, bottom)
        things.append(Thing(kind, colour, box, words, small_print))
    return things


def invent_word(rng: random.Random, split: str) -> str:
    """A made-up name or number. Its checksum allots it to one split, so splits share none."""
    is_number = rng.random() < 0.08
    while True:
        if is_number:
            word = str(rng.randint(10, 9999))
        else:
            syllables = (rng.choice(_ONSETS) + rng.choice(_VOWELS) for _ in range(2))
            word = "".join(syllables) + rng.choice(_CODAS)
        if SPLITS[zlib.crc32(word.encode()) % len(SPLITS)] == split:
            return word
