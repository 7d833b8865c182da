"""Gathers the rows of an annotation file into one record per image."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mmf_textcap.data.formats.fields import texts
from mmf_textcap.data.formats.rows import Row, for_each_row
from mmf_textcap.data.records import Record, own_captions, parse_captions, parse_record, photo_name
from mmf_textcap.errors import InputError
from mmf_textcap.structures import Scene


@dataclass(frozen=True)
class OptionalFields:
    """Fields that a data set has for all images or for none."""

    has_object_boxes: bool
    has_ocr_boxes: bool
    has_confidence: bool


def read_annotations(path: Path, needs_ocr: bool = True) -> list[Record]:
    """One record per image, in the file's order, from a row per image or a row per caption."""
    records: dict[str, Record] = {}

    def add(image_id: str, row: Row) -> None:
        if image_id in records:
            _add_row(records[image_id], row)
        elif needs_ocr and not row.keys() & {"ocr_tokens", "ocr", "ocr_info"}:
            raise InputError(
                "has no ocr_tokens. Give the words in the image, or [] if it has none. "
                "`textcap prepare --images DIR` reads them from the photos."
            )
        else:
            records[image_id] = parse_record(row)

    for_each_row(path, add)
    for record in records.values():
        record.references = record.references or record.captions
    return list(records.values())


def read_ids(path: Path) -> list[str]:
    ids: dict[str, None] = {}
    for_each_row(path, lambda image_id, _: ids.setdefault(image_id))
    return list(ids)


def _add_row(record: Record, row: Row) -> None:
    """A further row of a known image brings another caption."""
    if row.get("ocr_tokens") is not None and texts(row, "ocr_tokens") != record.scene.ocr_texts:
        raise InputError(
            "has other ocr_tokens than the image's first record. Use one id per image."
        )
    captions, references = parse_captions(row)
    record.photo = record.photo or photo_name(row)
    if own_captions(row) is not None:
        record.captions += captions
        if references != record.references:
            known = set(record.references)
            record.references = record.references + [t for t in references if t not in known]
    elif references and references != record.references:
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
