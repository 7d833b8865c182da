"""Writes a split's captions as files, checks them, and sums them up for the log."""

import csv
import glob
import json
import logging
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mmf.utils.general import ckpt_name_from_core_args, foldername_from_config_override
from omegaconf import DictConfig

from mmf_textcap.files import new_file
from mmf_textcap.plugin.datasets import CaptionDataset
from mmf_textcap.scoring.prediction_files import check_submission
from mmf_textcap.scoring.titles import DIVERSITY, TITLES
from mmf_textcap.structures import Caption

logger = logging.getLogger(__name__)
SAMPLES_SHOWN = 5


def write_predictions(
    config: DictConfig, dataset: CaptionDataset, captions: list[list[Caption]], model: Any
) -> None:
    """The EvalAI file, under MMF's name for it, and all captions in a second file."""
    default = ckpt_name_from_core_args(config) + foldername_from_config_override(config)
    folder = Path(config.env.report_dir or Path(config.env.save_dir, default, "reports"))
    parts = [dataset.dataset_name, config.training.experiment_name, "oracle" * model.is_oracle]
    parts += [dataset.dataset_type, time.strftime("%Y-%m-%dT%H-%M-%S")]
    path = folder.expanduser().absolute() / f"{'_'.join(map(str, filter(None, parts)))}.json"
    while any(
        path.parent.glob(f"{glob.escape(path.stem)}*")
    ):  # of a command that ended in the same second
        path = path.with_stem(f"{path.stem}_again")

    entries = [dataset.evalai_entry(n, image[0]) for n, image in enumerate(captions)]
    _write_json(path, entries)
    logger.info("Wrote evalai predictions for %s to %s", dataset.dataset_name, path)
    if config.evaluation.predict_file_format == "csv":
        _write_csv(path.with_suffix(".csv"), entries)
    if model.decoder.config.shows_anchors:
        every = path.with_stem(f"{path.stem}_captions")
        _write_json(every, _all_captions(dataset, captions))
        logger.info("Wrote all captions to %s", every)
    check_submission(path, [r.scene.image_id for r in dataset.records], dataset.split.origin)


def _all_captions(dataset: CaptionDataset, captions: list[list[Caption]]) -> list[dict]:
    return [
        {
            "image_id": record.scene.image_id,
            "ocr": list(map(asdict, record.scene.ocr)),
            "captions": list(map(asdict, image)),
        }
        for record, image in zip(dataset.records, captions, strict=True)
    ]


def _write_json(path: Path, entries: list[dict]) -> None:
    with new_file(path) as scratch:
        scratch.write_text(json.dumps(entries))


def _write_csv(path: Path, entries: list[dict]) -> None:
    def as_text(cell: object) -> object:  # a spreadsheet would run it as a formula
        return f"'{cell}" if str(cell).startswith(tuple("=+-@\t\r")) else cell

    with new_file(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([entries[0], *(map(as_text, e.values()) for e in entries)])


def samples(dataset: CaptionDataset, captions: list[list[Caption]]) -> str:
    lines = []
    for record, image in zip(dataset.records, captions[:SAMPLES_SHOWN], strict=False):
        scene = record.scene
        lines.append(f"{scene.image_id}  OCR: {scene.ocr_texts[:12]}")
        lines += [f"  caption:   {caption.text}" for caption in image]
        lines += [f"  reference: {reference}" for reference in record.captions[:1]]
    return "\n".join(lines)


def summary(dataset: CaptionDataset, captions: list[list[Caption]]) -> str:
    text = f"Captioned {len(captions):,} {dataset.dataset_type} images, among them:\n\n"
    text += samples(dataset, captions)
    if dataset.has_references:
        several = any(len(image) > 1 for image in captions)
        scores = dataset.score(
            captions, ["bleu4", "rouge_l", "cider", *(DIVERSITY if several else [])]
        )
        text += "\n\n" + "   ".join(f"{TITLES[k]} {s.value:.1f}" for k, s in scores.items())
    return text
