"""BLEU (Papineni et al., 2002), with the reference of the closest length."""

from functools import partial

import numpy as np

from mmf_textcap.scoring.ngrams import ORDERS, Counted, pair, second
from mmf_textcap.scoring.references import References, Shared
from mmf_textcap.scoring.result import Score

_TINY, _SMALL = 1e-15, 1e-9  # pycocoevalcap's guards against division by zero


def bleu(captions: Counted, references: References, shared: list[Shared]) -> list[Score]:
    """BLEU-1 to BLEU-4."""
    images, lengths = len(captions.lengths), references.counted.lengths
    gaps = np.abs(lengths - captions.lengths[references.image])
    columns = [second(np.minimum.reduceat(pair(gaps, lengths), references.first))]
    for order, (own, common) in enumerate(zip(captions.orders, shared, strict=True)):
        clipped = np.zeros_like(own.count)
        np.maximum.at(clipped, common.caption_entry, common.count)
        guessed = np.maximum(captions.lengths - order, 0)
        columns += [guessed, np.bincount(own.sentence, clipped, images)]
    statistics = np.column_stack(columns).astype(float)
    return [Score.pooled(statistics, partial(_formula, order=n + 1)) for n in range(ORDERS)]


def _formula(sums: np.ndarray, order: int) -> np.ndarray:
    reference_length, guessed, matched = sums[..., 0], sums[..., 1::2], sums[..., 2::2]
    precision = ((matched + _TINY) / (guessed + _SMALL))[..., :order].prod(-1)
    brevity = np.minimum(0, 1 - (reference_length + _SMALL) / (guessed[..., 0] + _TINY))
    return 100 * precision ** (1 / order) * np.exp(brevity)
