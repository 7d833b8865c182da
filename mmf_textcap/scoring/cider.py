"""CIDEr-D (Vedantam et al., 2015)."""

import numpy as np

from mmf_textcap.scoring.ngrams import ORDERS, Counted
from mmf_textcap.scoring.references import References, Shared
from mmf_textcap.scoring.result import Score

SIGMA = 6.0
FEWEST_IMAGES = 100  # docs/scoring.md has the measurement
NEEDS_CORPUS = (
    "CIDEr needs a corpus: it weighs words by how few images have them, so one image gets 0."
)


def small_split_note(images: int) -> str | None:
    """Why CIDEr means little on so few images, if it does."""
    if images == 1:
        return NEEDS_CORPUS
    if images >= FEWEST_IMAGES:
        return None
    return (
        f"CIDEr means little on {images} images: chance alone can move it by 15 points or more. "
        f"Use at least {FEWEST_IMAGES}."
    )


def cider(captions: Counted, references: References, shared: list[Shared]) -> Score:
    similarity = np.zeros(len(references.image))
    for order, (weights, common) in enumerate(zip(references.weigh(captions), shared, strict=True)):
        own, theirs = common.caption_entry, common.reference_entry
        clipped = weights[own] * common.count / captions.orders[order].count[own]
        reference = references.counted.orders[order].sentence[theirs]
        products = clipped * references.weights[order][theirs]
        similarity += np.bincount(reference, products, len(similarity)) / ORDERS

    # pycocoevalcap measures lengths in bigrams, so no word and one word are equally long.
    gaps = captions.lengths.clip(1)[references.image] - references.counted.lengths.clip(1)
    similarity *= np.exp(-(gaps**2) / (2 * SIGMA**2))
    return Score.mean(10 * np.add.reduceat(similarity, references.first) / references.per_image)
