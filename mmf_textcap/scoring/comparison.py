"""Scores prediction files against a file of references."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmf_textcap import __version__
from mmf_textcap.data.formats.annotations import read_annotations
from mmf_textcap.data.records import Record
from mmf_textcap.errors import InputError
from mmf_textcap.scoring.bootstrap import bootstrap
from mmf_textcap.scoring.cider import NEEDS_CORPUS
from mmf_textcap.scoring.java import JavaScoreError
from mmf_textcap.scoring.prediction_files import captions_for
from mmf_textcap.scoring.score import Score
from mmf_textcap.scoring.scorer import Scorer
from mmf_textcap.scoring.titles import ACCURACY, DIVERSITY


@dataclass(frozen=True)
class Settings:
    java_metrics: list[str]
    java_seconds: float
    resamples: int
    seed: int
    per_image: bool
    tokenised_references: bool


@dataclass(frozen=True)
class Comparison:
    systems: list[dict[str, Any]] = field(default_factory=list)  # as in docs/scoring.md
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # of the Java scores


def compare_files(files: Sequence[Path], references: Path, settings: Settings) -> Comparison:
    records = read_annotations(references, needs_ocr=False)
    ids = [record.scene.image_id for record in records]
    captions = [captions_for(path, ids, references) for path in files]
    if without := next((record for record in records if not record.references), None):
        raise InputError(
            f"{references}, image {without.scene.image_id} has no caption. Give references for "
            "every image; `textcap check` takes a split without any."
        )
    ocr = [record.scene.ocr_texts for record in records]
    scorer = Scorer([r.references for r in records], ocr, settings.tokenised_references)
    result = Comparison(notes=[NEEDS_CORPUS] if len(ids) == 1 else [])
    names = [*ACCURACY]
    if any(len(image) > 1 for system in captions for image in system):
        names += DIVERSITY
    scores = [scorer.score(system, names) for system in captions]
    for name in settings.java_metrics:
        try:
            for system, own in zip(captions, scores, strict=True):
                own |= scorer.score(system, [name], settings.java_seconds)
        except JavaScoreError as error:
            result.failures.append(str(error))

    uncertainties = bootstrap(scores, settings.resamples, settings.seed)
    for path, own, spread in zip(files, scores, uncertainties, strict=True):
        own = {name: score for name, score in own.items() if not math.isnan(score.value)}
        result.systems.append(
            {
                "predictions": str(path),
                **{name: score.value for name, score in own.items()},
                "intervals": {name: part.interval for name, part in spread.items()},
                "p_values": {name: part.p_value for name, part in spread.items() if part.p_value},
                "images": len(ids),
                "signature": _signature(records, settings),
                **({"per_image": _per_image(ids, own)} if settings.per_image else {}),
            }
        )
    return result


def _per_image(ids: list[str], scores: dict[str, Score]) -> dict[str, dict[str, float]]:
    rows = zip(*(score.per_image.tolist() for score in scores.values()), strict=True)
    return {
        image_id: {name: v for name, v in zip(scores, row, strict=True) if not math.isnan(v)}
        for image_id, row in zip(ids, rows, strict=True)
    }


def _signature(records: list[Record], settings: Settings) -> str:
    counts = {len(record.references) for record in records}
    parts = {
        "images": len(records),
        "refs": min(counts) if len(counts) == 1 else f"{min(counts)}-{max(counts)}",
        "tok": "ptb-3.4.1" + (",refs-as-given" if settings.tokenised_references else ""),
        "case": "lower",
        "cider": "d",
        "idf": "refs",
        "resamples": settings.resamples,
        "seed": settings.seed,
        "version": __version__,
    }
    return "|".join(f"{key}:{value}" for key, value in parts.items())
