"""What BLEU and CIDEr need to know of the references, computed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mmf_textcap.scoring.ngrams import Counted, Counts, count_ngrams, find, pair, second


@dataclass(frozen=True)
class Shared:
    """The n-grams of one order that a reference shares with its image's caption."""

    caption_entry: np.ndarray  # into the captions' Counts
    reference_entry: np.ndarray  # into the references' Counts
    count: np.ndarray  # the lower of the two


class References:
    def __init__(self, tokenised: Sequence[Sequence[str]], corpus: Self | None = None) -> None:
        """If these are part of a `corpus`, n-grams keep the numbers and weights of the whole."""
        self.per_image = np.array([len(image) for image in tokenised])
        self.first = np.cumsum(self.per_image) - self.per_image  # of each image's references
        self.image = np.repeat(np.arange(len(tokenised)), self.per_image)  # of each reference
        texts = [text for image in tokenised for text in image]
        self.counted: Counted = count_ngrams(texts, corpus.counted if corpus else None)
        self._keys = [pair(self.image[c.sentence], c.gram) for c in self.counted.orders]
        self._idf: list[np.ndarray] = (
            corpus._idf if corpus else list(map(self._inverse_frequency, self._keys))
        )
        self.weights = self.weigh(self.counted)

    def share(self, captions: Counted) -> list[Shared]:
        """For each order, given a caption per image."""
        orders = []
        for own, theirs, keys in zip(captions.orders, self.counted.orders, self._keys, strict=True):
            place, found = find(keys, pair(own.sentence, own.gram))
            entries = np.flatnonzero(found)
            lower = np.minimum(own.count[place[entries]], theirs.count[entries])
            orders.append(Shared(place[entries], entries, lower))
        return orders

    def weigh(self, sentences: Counted) -> list[np.ndarray]:
        """For each order and entry, its TF-IDF weight, with each sentence at unit length."""
        return list(map(_unit_weights, sentences.orders, self._idf))

    def _inverse_frequency(self, keys: np.ndarray) -> np.ndarray:
        """For each n-gram of the references, and last for any other."""
        keys = np.sort(keys)
        images_with_gram = np.bincount(second(keys[np.diff(keys, prepend=-1) != 0]))
        return np.log(len(self.per_image)) - np.log(np.append(images_with_gram, 1))


def _unit_weights(counts: Counts, idf: np.ndarray) -> np.ndarray:
    weights = counts.count * idf.take(counts.gram, mode="clip")
    norms = np.sqrt(np.bincount(counts.sentence, weights**2))
    return weights / np.where(norms > 0, norms, 1)[counts.sentence]
