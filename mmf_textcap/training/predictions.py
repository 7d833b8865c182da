"""Writes a split's captions as files, checks them, and sums them up for the log."""

import csv
import glob
import json
import logging
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mmf_textcap.files import new_file
from mmf_textcap.scoring.prediction_files import check_submission
from mmf_textcap.scoring.titles import DIVERSITY, TITLES
from mmf_textcap.structures import Caption
from mmf_textcap.training.dataset import CaptionDataset
from mmf_textcap.training.metrics import Evaluated

logger = logging.getLogger(__name__)
_IMAGES_SHOWN = 5


def evalai_entry(dataset: CaptionDataset, example: int, caption: Caption) -> dict[str, Any]:
    record = dataset.records[example]
    return {
        "caption_id": example if record.caption_id is None else record.caption_id,
        "image_id": record.scene.image_id,
        "caption": caption.text,
        "pred_source": ["VOCAB" if word.ocr_index is None else "OCR" for word in caption.words],
    }


def write_predictions(evaluated: Evaluated, stem: Path, as_csv: bool, with_all: bool) -> None:
    """The EvalAI file, named `stem` and the time. Also a CSV copy, and a file of all captions."""
    dataset, name = evaluated.dataset, f"{stem.name}_{time.strftime('%Y-%m-%dT%H-%M-%S')}"
    while any(stem.parent.glob(f"{glob.escape(name)}*")):  # written in the same second
        name += "_again"
    entries = [evalai_entry(dataset, n, image[0]) for n, image in enumerate(evaluated.captions)]
    _write_json(path := stem.with_name(f"{name}.json"), entries)
    logger.info("Wrote evalai predictions to %s", path)
    if as_csv:
        _write_csv(path.with_suffix(".csv"), entries)
    scenes = [record.scene for record in dataset.records]
    if with_all:
        images = [
            {
                "image_id": s.image_id,
                "ocr": list(map(asdict, s.ocr)),
                "captions": list(map(asdict, own)),
            }
            for s, own in zip(scenes, evaluated.captions, strict=True)
        ]
        _write_json(every := stem.with_name(f"{name}_captions.json"), images)
        logger.info("Wrote all captions to %s", every)
    check_submission(path, [scene.image_id for scene in scenes], dataset.split.origin)


def _write_json(path: Path, entries: list[Any]) -> None:
    with new_file(path) as scratch:
        scratch.write_text(json.dumps(entries))


def _write_csv(path: Path, entries: list[dict]) -> None:
    def as_text(cell: object) -> object:  # a spreadsheet would run it as a formula
        return f"'{cell}" if str(cell).startswith(tuple("=+-@\t\r")) else cell

    with new_file(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([entries[0], *(map(as_text, e.values()) for e in entries)])


def some_captions(evaluated: Evaluated) -> str:
    lines = []
    for record, image in zip(
        evaluated.dataset.records, evaluated.captions[:_IMAGES_SHOWN], strict=False
    ):
        lines.append(f"{record.scene.image_id}  OCR: {record.scene.ocr_texts[:12]}")
        lines += [f"  caption:   {caption.text}" for caption in image]
        lines += [f"  reference: {reference}" for reference in record.captions[:1]]
    return "\n".join(lines)


def summary(evaluated: Evaluated) -> str:
    dataset, texts = evaluated.dataset, [[c.text for c in image] for image in evaluated.captions]
    parts = [
        f"Captioned {len(texts):,} {dataset.name} images, among them:",
        some_captions(evaluated),
    ]
    if dataset.has_references:
        names = ["bleu4", "rouge_l", "cider", *(DIVERSITY if max(map(len, texts)) > 1 else [])]
        scores = dataset.scorer.score(texts, names)
        parts.append("   ".join(f"{TITLES[name]} {s.value:.1f}" for name, s in scores.items()))
    return "\n\n".join(parts)
