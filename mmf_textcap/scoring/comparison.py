"""Scores prediction files against a file of references."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmf_textcap import __version__
from mmf_textcap.data.formats.annotations import Annotations
from mmf_textcap.data.formats.columns import Columns
from mmf_textcap.data.records import Record
from mmf_textcap.errors import InputError
from mmf_textcap.scoring.bootstrap import bootstrap
from mmf_textcap.scoring.characters import needs_characters
from mmf_textcap.scoring.cider import small_split_note
from mmf_textcap.scoring.java import JavaScoreError
from mmf_textcap.scoring.prediction_files import captions_for, read_predictions
from mmf_textcap.scoring.result import Score
from mmf_textcap.scoring.scorer import Scorer
from mmf_textcap.scoring.submission import Prediction
from mmf_textcap.scoring.titles import ACCURACY, DIVERSITY


@dataclass(frozen=True)
class Settings:
    java_metrics: list[str]
    java_seconds: float
    resamples: int
    seed: int
    per_image: bool
    tokenised_references: bool
    by_character: bool
    columns: Columns


@dataclass(frozen=True)
class Comparison:
    systems: list[dict[str, Any]] = field(default_factory=list)  # as in docs/scoring.md
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # of the Java scores


def compare_files(files: Sequence[Path], references: Path, settings: Settings) -> Comparison:
    file = Annotations(references, settings.columns, needs_captions=True)
    predictions = [read_predictions(path, file.records) for path in files]
    records, notes = _to_score(file, predictions, references)
    ids = [record.scene.image_id for record in records]
    captions = [
        captions_for(own, ids, path, references)
        for path, own in zip(files, predictions, strict=True)
    ]
    texts, ocr = [r.references for r in records], [r.scene.ocr_texts for r in records]
    scorer = Scorer(texts, ocr, settings.tokenised_references, settings.by_character)
    if not (settings.by_character or settings.tokenised_references) and needs_characters(texts):
        notes.append(
            f"The tokeniser cannot split the script of {references} into words, so these scores "
            "mean little. Add --by-character."
        )
    result = Comparison(notes=[*notes, *filter(None, [small_split_note(len(ids))])])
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


def _to_score(
    file: Annotations, predictions: list[list[Prediction]], path: Path
) -> tuple[list[Record], list[str]]:
    """The images with references; of a file's own splits, those that were predicted. Also notes."""
    records, notes = [record for record in file.records if record.references], []
    if not records:
        raise InputError(
            f"{path} has no caption. Give references; `textcap check` takes a split without any."
        )
    if file.skipped:
        notes.append(f"{path}: skipped {file.skipped:,} rows with an empty or rejected caption.")
    given = {prediction.image_id for system in predictions for prediction in system}
    splits = {str(record.split) for record in records if record.scene.image_id in given}
    if splits and len({record.split for record in records}) > 1:
        records = [record for record in records if record.split in splits]
        notes.append(f"{path} has several splits. Scored: {', '.join(sorted(splits))}.")
    return records, notes


def _per_image(ids: list[str], scores: dict[str, Score]) -> dict[str, dict[str, float]]:
    rows = zip(*(score.per_image.tolist() for score in scores.values()), strict=True)
    return {
        image_id: {name: v for name, v in zip(scores, row, strict=True) if not math.isnan(v)}
        for image_id, row in zip(ids, rows, strict=True)
    }


def _signature(records: list[Record], settings: Settings) -> str:
    counts = {len(record.references) for record in records}
    words = "ptb-3.4.1" + (",refs-as-given" if settings.tokenised_references else "")
    parts = {
        "images": len(records),
        "refs": min(counts) if len(counts) == 1 else f"{min(counts)}-{max(counts)}",
        "tok": "char" if settings.by_character else words,
        "case": "lower",
        "cider": "d",
        "idf": "refs",
        "resamples": settings.resamples,
        "seed": settings.seed,
        "version": __version__,
    }
    return "|".join(f"{key}:{value}" for key, value in parts.items())
