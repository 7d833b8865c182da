"""Intervals and paired tests, by resampling the images (Koehn, 2004)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mmf_textcap.scoring.result import Score

CONFIDENCE = 95


@dataclass(frozen=True)
class Uncertainty:
    interval: tuple[float, float]
    p_value: float | None  # two-sided, of no difference from the first system


def bootstrap(
    systems: Sequence[Mapping[str, Score]], resamples: int, seed: int
) -> list[dict[str, Uncertainty]]:
    """For each system and each of its scores that adds up over images."""
    draws = _resample(systems, resamples, seed)
    results: list[dict[str, Uncertainty]] = [{} for _ in systems]
    for (system, name), values in draws.items():
        low, high = np.nanpercentile(values, [50 - CONFIDENCE / 2, 50 + CONFIDENCE / 2])
        p_value = None
        if system and (0, name) in draws:
            gap = systems[system][name].value - systems[0][name].value
            by_chance = np.abs(values - draws[0, name] - gap) >= abs(gap)
            p_value = (1 + int(by_chance.sum())) / (1 + resamples)
        results[system][name] = Uncertainty((float(low), float(high)), p_value)
    return results


def _resample(
    systems: Sequence[Mapping[str, Score]], resamples: int, seed: int
) -> dict[tuple[int, str], np.ndarray]:
    """Every score on the same `resamples` draws of the images."""
    parts = {
        (system, name): (score.statistics, score.formula)
        for system, scores in enumerate(systems)
        for name, score in scores.items()
        if score.statistics is not None and score.formula and not np.isnan(score.value)
    }
    if not (parts and resamples):
        return {}
    tables = [statistics for statistics, _ in parts.values()]
    table, rng = np.hstack(tables), np.random.default_rng(seed)
    images = len(table)
    times = (np.bincount(rng.integers(images, size=images), None, images) for _ in range(resamples))
    sums = np.array([drawn.astype(float) @ table for drawn in times])
    columns = np.split(sums, np.cumsum([part.shape[1] for part in tables[:-1]], dtype=int), 1)
    return {
        key: formula(own) for (key, (_, formula)), own in zip(parts.items(), columns, strict=True)
    }
