"""Reads a user's annotation files, and shares their images out among the splits."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from mmf_textcap.data.formats.annotations import Annotations
from mmf_textcap.data.formats.columns import Columns
from mmf_textcap.data.records import Record
from mmf_textcap.errors import InputError

VALIDATION_SHARE = 0.1
Splits = dict[str, list[Record]]


def read_splits(
    files: Mapping[str, Path], columns: Columns, needs_ocr: bool
) -> tuple[Splits, list[str]]:
    """Also lines that tell the user what was read, and what was not."""
    splits: Splits = {}
    notes = []
    for name, path in files.items():
        file = Annotations(path, columns, needs_ocr, needs_captions=name != "test")
        notes.append(
            f"{path}: images from {'/'.join(file.image_fields)}, "
            f"captions from {', '.join(file.caption_fields) or 'no field'}"
        )
        if file.skipped and name != "test":
            notes.append(f"{path}: skipped {file.skipped:,} rows with an empty or rejected caption")
        if path.is_dir() and sum(map(Path.is_dir, files.values())) > 1:  # each may have a 1.jpg
            for record in file.records:
                record.scene = replace(record.scene, image_id=f"{path}/{record.scene.image_id}")
        parts = _own_splits(file.records) or {name: file.records}
        if name not in parts:
            raise InputError(f"{path} puts no image in the split {name}. Give a file that does.")
        for part, records in parts.items():
            if part == name or (name == "train" and part not in files):
                splits[part] = _usable(records, part, path)
            elif files.get(part) != path:
                notes.append(f"{path}: left out the {len(records):,} images of its {part} split")
    _refuse_shared_images(splits, files)
    if "val" not in splits:
        splits["train"], splits["val"] = _hold_out(splits["train"], files["train"])
        notes.append(f"{files['train']}: held out {len(splits['val']):,} images as val")
    return {name: splits[name] for name in ("train", "val", "test") if name in splits}, notes


def _own_splits(records: list[Record]) -> Splits:
    """Those that the file itself makes, if it makes several."""
    parts: Splits = {}
    for record in records:
        parts.setdefault(record.split or "", []).append(record)
    return parts if len(parts) > 1 else {}


def _usable(records: list[Record], split: str, path: Path) -> list[Record]:
    for record in records:
        if record.captions is not record.references:
            unlisted = [text for text in record.captions if text not in record.references]
            record.references = record.references + unlisted
    if not (usable := [record for record in records if record.references or split == "test"]):
        raise InputError(
            f"{path}, image {records[0].scene.image_id} has no caption, nor has any other {split} "
            "image. Add captions, give their field as --caption-column NAME, or pass images "
            "without any as --test."
        )
    return usable


def _refuse_shared_images(
    splits: Mapping[str, Sequence[Record]], files: Mapping[str, Path]
) -> None:
    ids = {name: {record.scene.image_id for record in split} for name, split in splits.items()}
    for first, second in combinations(splits, 2):
        if "train" in (first, second) and (shared := ids[first] & ids[second]):
            raise InputError(
                f"{files[first]} and {files[second]} share {len(shared)} images, such as "
                f"{min(shared)}, which would inflate the scores. Remove them from one file."
            )


def _hold_out(records: list[Record], origin: Path) -> tuple[list[Record], list[Record]]:
    """Training and validation images. The choice depends on the ids, not on their order."""
    count = max(2, round(VALIDATION_SHARE * len(records)))  # CIDEr needs two images
    if len(records) <= count:
        raise InputError(f"{origin} has too few images to hold some out. Give more, or --val.")
    ids = [record.scene.image_id for record in records]
    held = set(sorted(ids, key=lambda i: hashlib.sha256(ascii(i).encode()).digest())[:count])
    return (
        [record for record in records if record.scene.image_id not in held],
        [record for record in records if record.scene.image_id in held],
    )
