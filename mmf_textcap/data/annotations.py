"""Reads annotation files: MMF's `imdb_*.npy`, and JSON with the same fields."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mmf_textcap.data.pickles import load_npy
from mmf_textcap.data.records import Record, parse_captions, parse_id, parse_record
from mmf_textcap.errors import InputError
from mmf_textcap.files import check_document, read_json
from mmf_textcap.structures import Scene


@dataclass(frozen=True)
class OptionalFields:
    """Fields that a data set has for all images or for none."""

    has_object_boxes: bool
    has_ocr_boxes: bool
    has_confidence: bool


def read_annotations(path: Path) -> list[Record]:
    """One record per image, in the file's order, from a row per image or a row per caption."""
    records: dict[str, Record] = {}
    for number, row in enumerate(_read_rows(path), 1):
        if not row or (number == 1 and path.suffix.lower() == ".npy" and "image_id" not in row):
            continue  # an empty row, or an imdb's header
        place = f"{path}, record {number}"
        try:
            if not isinstance(row, Mapping):
                raise InputError('is not an object. Write it as {"image_id": ..., ...}.')
            row = {str(key).strip().lower(): value for key, value in row.items()}
            image_id = parse_id(row)
            place += f" (image {image_id})"
            if image_id in records:
                _add_row(records[image_id], row)
            else:
                records[image_id] = parse_record(row)
        except InputError as problem:
            raise InputError(f"{place} {problem}") from None
    if not records:
        raise InputError(f"{path} holds no records. Give at least one image.")
    for record in records.values():
        record.references = record.references or record.captions
    return list(records.values())


def _read_rows(path: Path) -> Sequence[Any]:
    if path.suffix.lower() == ".npy":
        check_document(path)
        content = load_npy(path)
        rows = content.tolist() if isinstance(content, np.ndarray) else content
    else:
        rows = read_json(path)
        if isinstance(rows, dict):
            rows = next((value for key, value in rows.items() if key.lower() == "data"), None)
    if not isinstance(rows, list):
        raise InputError(f'{path} has no list of records. Give [...] or {{"data": [...]}}.')
    return rows


def _add_row(record: Record, row: Mapping[str, Any]) -> None:
    """A further row of a known image brings another caption."""
    tokens = row.get("ocr_tokens")
    if tokens is not None and not np.array_equal(tokens, [t.text for t in record.scene.ocr]):
        raise InputError(
            "has other ocr_tokens than the image's first record. Use one id per image."
        )
    captions, references = parse_captions(row)
    if row.get("caption_str") is not None:
        record.captions += captions
        record.references = record.references + [
            text for text in references if text not in record.references
        ]
    elif references != record.references:
        raise InputError("repeats an image with other reference_strs. Join them in one record.")


def optional_fields(files: Mapping[str, Sequence[Record]]) -> OptionalFields:
    """Which optional fields the records of these files have. A mixture is an error."""

    def everywhere(field: str, has: Callable[[Scene], bool | None]) -> bool:
        examples = {
            has(record.scene): f"image {record.scene.image_id} in {name}"
            for name, records in reversed(list(files.items()))
            for record in reversed(records)
        }
        if True in examples and False in examples:
            raise InputError(
                f"{field} is missing from {examples[False]}, but {examples[True]} has it. "
                "Give it for every image or for none."
            )
        return True in examples

    return OptionalFields(
        everywhere("obj_normalized_boxes", lambda s: s.object_boxes is not None),
        everywhere("ocr_normalized_boxes", lambda s: s.ocr[0].box is not None if s.ocr else None),
        everywhere("ocr_confidence", lambda s: s.ocr[0].confidence is not None if s.ocr else None),
    )
