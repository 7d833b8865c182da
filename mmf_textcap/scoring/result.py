"""A metric's result for a corpus and for each image. All scores are multiplied by 100."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

Formula = Callable[[np.ndarray], np.ndarray]  # summed statistics (..., k) -> scores (...)


@dataclass(frozen=True)
class Score:
    value: float
    per_image: np.ndarray  # NaN for an image that does not count
    statistics: np.ndarray | None = None  # (images, k): they add up, so images can be resampled
    formula: Formula | None = None

    @classmethod
    def pooled(cls, statistics: np.ndarray, formula: Formula) -> Self:
        return cls(float(formula(statistics.sum(0))), formula(statistics), statistics, formula)

    @classmethod
    def ratio(cls, numerators: ArrayLike, denominators: ArrayLike) -> Self:
        return cls.pooled(np.column_stack([numerators, denominators]).astype(float), _percent)

    @classmethod
    def mean(cls, fractions: ArrayLike) -> Self:
        """The mean over the images whose fraction is not NaN."""
        return cls.ratio(np.nan_to_num(fractions), ~np.isnan(fractions))


def _percent(sums: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return 100 * sums[..., 0] / sums[..., 1]
