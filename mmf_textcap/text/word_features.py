"""A row of numbers for each word: word vectors or PHOC. Processors and `Captioner` share them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mmf_textcap.text.fasttext import FastTextVectors
from mmf_textcap.text.glove import GloVeVectors
from mmf_textcap.text.phoc import PHOC_SIZE, phoc

WordFeatures = Callable[[Sequence[str]], Tensor]  # words -> (words, F)


@dataclass(frozen=True)
class WordVectors:
    vectors: GloVeVectors | FastTextVectors
    only: Collection[str] | None = None  # other words count as unknown
    unknown_value: float = 0.0

    def __call__(self, words: Sequence[str]) -> Tensor:
        known = (
            self.vectors.get(w) if self.only is None or w in self.only else None for w in words
        )
        rows = (self.unknown_value if row is None else row for row in known)
        return _table(rows, len(words), self.vectors.size)


def phocs(words: Sequence[str]) -> Tensor:
    return _table(map(phoc, words), len(words), PHOC_SIZE)


def _table(rows: Iterable[np.ndarray | float], count: int, size: int) -> Tensor:
    table = np.empty((count, size), np.float32)
    for index, row in enumerate(rows):
        table[index] = row
    return torch.from_numpy(table)
