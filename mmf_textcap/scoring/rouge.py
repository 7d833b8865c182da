"""ROUGE-L (Lin, 2004), with the best precision and the best recall over the references."""

from collections.abc import Sequence

import numpy as np

from mmf_textcap.scoring.references import References
from mmf_textcap.scoring.result import Score

BETA = 1.2


def rouge_l(
    captions: Sequence[str], tokenised: Sequence[Sequence[str]], references: References
) -> Score:
    # As in pycocoevalcap, only a plain space parts words here, and an empty text is one word.
    precisions, recalls = [], []
    for caption, image in zip(captions, tokenised, strict=True):
        words = caption.split(" ")
        places: dict[str, int] = {}  # a bit for each position of the word
        for position, word in enumerate(words):
            places[word] = places.get(word, 0) | 1 << position
        for reference in image:
            others = reference.split(" ")
            common = _longest_common_subsequence(places, len(words), others)
            precisions.append(common / len(words))
            recalls.append(common / len(others))
    precision, recall = (np.maximum.reduceat(v, references.first) for v in (precisions, recalls))
    weighted = recall + BETA**2 * precision
    return Score.mean((1 + BETA**2) * precision * recall / np.where(weighted > 0, weighted, 1))


def _longest_common_subsequence(places: dict[str, int], length: int, others: list[str]) -> int:
    """Bit-parallel (Crochemore et al., 2001): a row of the usual table is one integer."""
    row = everywhere = (1 << length) - 1
    for bits in filter(None, map(places.get, others)):
        matches = row & bits
        row = (row + matches) | (row - matches)
    return length - (row & everywhere).bit_count()
