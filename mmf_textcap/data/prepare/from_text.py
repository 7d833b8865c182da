"""Turns a user's annotation files into a prepared data set."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations
from pathlib import Path

from mmf_textcap.data.formats.annotations import optional_fields, read_annotations
from mmf_textcap.data.formats.dataset_folder import write_prepared
from mmf_textcap.data.formats.photo_names import OwnOcr
from mmf_textcap.data.records import Record
from mmf_textcap.errors import InputError
from mmf_textcap.files import check_new_folder
from mmf_textcap.structures import CLASS_NAMES, in_pixels
from mmf_textcap.text.style import MAX_STEPS
from mmf_textcap.text.vocabulary import SPECIALS, Vocabulary

VALIDATION_SHARE = 0.1


@dataclass(frozen=True)
class Prepared:
    splits: dict[str, list[Record]]
    vocabulary: Vocabulary
    extractor: str


def prepare(
    files: Mapping[str, Path], out: Path, min_images: int, ocr: OwnOcr | None = None
) -> Prepared:
    """From text alone. `files` maps train, and optionally val and test, to annotation files."""
    check_new_folder(out)
    splits = read_splits(files, ocr, needs_ocr=ocr is None)
    for record in chain(*splits.values()):
        if in_pixels(record.scene.ocr):
            raise InputError(
                f"{', '.join(map(str, ocr.files if ocr else files.values()))}, image "
                f"{record.scene.image_id} has OCR boxes in pixels. Divide by the width and "
                "height, or give the photos with --images."
            )
        # Object boxes belong to a detector's regions, not to class names.
        record.scene = replace(record.scene, object_boxes=None)
    optional_fields(
        {f"{files.get(name, files['train'])} ({name})": part for name, part in splits.items()}
    )
    written = build_vocabulary(splits["train"], min_images, files["train"])
    classes = {word for record in splits["train"] for word in record.scene.class_words}
    vocabulary = written.extended(sorted(classes))  # for copy_classes
    write_prepared(out, splits, vocabulary, CLASS_NAMES)
    return Prepared(splits, vocabulary, CLASS_NAMES)


def read_splits(
    files: Mapping[str, Path], ocr: OwnOcr | None, needs_ocr: bool
) -> dict[str, list[Record]]:
    splits = {name: _read(path, name != "test", needs_ocr) for name, path in files.items()}
    _refuse_shared_images(splits, files)
    if ocr:
        for record in chain(*splits.values()):
            record.scene = replace(record.scene, ocr=ocr.of(record.photo, record.scene.image_id))
    if "val" not in splits:
        splits["train"], splits["val"] = _hold_out(splits["train"], files["train"])
    return splits


def build_vocabulary(records: Sequence[Record], min_images: int, origin: Path) -> Vocabulary:
    vocabulary = Vocabulary.build(((r.references, r.scene.ocr) for r in records), min_images)
    if len(vocabulary) == len(SPECIALS):
        raise InputError(
            f"No word occurs in the captions of {min_images} images of {origin}. "
            "Give more images, or a lower --min-images."
        )
    if vocabulary.style.steps > MAX_STEPS:
        longest = max(records, key=lambda record: max(map(len, record.references)))
        raise InputError(
            f"{origin}, image {longest.scene.image_id} has a caption of {MAX_STEPS:,} words and "
            "signs or more. Shorten it."
        )
    return vocabulary


def _read(path: Path, needs_captions: bool, needs_ocr: bool) -> list[Record]:
    records = read_annotations(path, needs_ocr)
    if needs_captions:
        records = [record for record in records if record.references or not record.is_void]
    for record in records:
        unlisted = [text for text in record.captions if text not in record.references]
        record.references = record.references + unlisted
        if needs_captions and not record.references:
            raise InputError(
                f"{path}, image {record.scene.image_id} has no caption. Give reference_strs or "
                "caption, or pass images without captions as --test."
            )
    return records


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
