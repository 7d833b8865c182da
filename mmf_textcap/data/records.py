"""One image's annotations, checked, from and to a row in TextCaps' field names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmf_textcap.data.formats.fields import numbers, texts
from mmf_textcap.data.formats.ocr_fields import parse_ocr
from mmf_textcap.errors import InputError
from mmf_textcap.structures import Scene

PHOTO_KEYS = ("file_name", "filename", "image_path", "image", "image_name", "photo", "file", "path")


@dataclass(slots=True)
class Record:
    scene: Scene  # without features
    captions: list[str]  # the ones to learn
    references: list[str]  # the ones to score against
    caption_id: int | None = None
    feature_paths: tuple[str, ...] = ()  # names that a feature store may know the image by
    photo: str | None = None  # its file's name
    has_ocr: bool = True  # whether its row said anything of text
    is_void: bool = False  # a caption was left out as spam, or as saying that the photo is too poor


def parse_id(row: Mapping[str, Any]) -> str:
    image_id = row.get("image_id", photo_name(row))
    if isinstance(image_id, float):
        raise InputError(
            f"has the image_id {image_id}. Write ids as strings, so that none is altered."
        )
    if isinstance(image_id, bool) or not isinstance(image_id, str | int | np.integer):
        raise InputError("has no image_id or file_name. Give one, as a string or a whole number.")
    if image_id == "":
        raise InputError("has an empty image_id. Give each record one.")
    return str(image_id)


def photo_name(row: Mapping[str, Any]) -> str | None:
    return next(
        (row[key] for key in PHOTO_KEYS if isinstance(row.get(key), str) and row[key]), None
    )


def parse_captions(row: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """A row's captions to learn and its references. Empty ones are left out."""
    references = [text for text in texts(row, "reference_strs") if text.strip()]
    if (captions := own_captions(row)) is None:
        return references, references
    return [text for text in captions if text.strip() and not is_void(row)], references


def is_void(row: Mapping[str, Any]) -> bool:
    """By VizWiz's marks."""
    return row.get("is_rejected") is True or row.get("is_precanned") is True


def own_captions(row: Mapping[str, Any]) -> list[str] | None:
    """Those that this row adds to its image, under the names of TextCaps, COCO or Hugging Face."""
    keys = ["caption_str", "caption", "captions"] + ["text"] * ("reference_strs" not in row)
    key = next((key for key in keys if row.get(key) is not None), None)
    if key is None:
        return None
    if key != "captions" and not isinstance(row[key], str):
        raise InputError(f"has a {key} that is not text. Put several in reference_strs.")
    return texts({key: [row[key]] if isinstance(row[key], str) else row[key]}, key)


def parse_record(row: Mapping[str, Any]) -> Record:
    ocr = parse_ocr(row)
    scene = Scene(
        parse_id(row),
        ocr or [],
        class_names=[name for name in texts(row, "image_classes") if name.strip()],
        object_boxes=numbers(row, "obj_normalized_boxes", 4),
    )
    captions, references = parse_captions(row)
    caption_id = row.get("caption_id")
    paths = (row.get(key) for key in ("image_path", "feature_path"))
    return Record(
        scene,
        list(captions),
        references,
        int(caption_id) if isinstance(caption_id, int | np.integer) else None,
        tuple(path for path in paths if isinstance(path, str)),
        photo_name(row),
        ocr is not None,
        is_void(row),
    )


def to_row(record: Record) -> dict[str, Any]:
    """What `parse_record` reads back, with every caption of the image to be learnt."""
    scene = record.scene
    boxes = [token.box for token in scene.ocr if token.box is not None]
    confidences = [token.confidence for token in scene.ocr if token.confidence is not None]
    row = {
        "image_id": scene.image_id,
        "caption_id": record.caption_id,
        "reference_strs": record.references,
        "image_classes": scene.class_names,
        "ocr_tokens": scene.ocr_texts,
        "ocr_normalized_boxes": boxes or None,
        "ocr_confidence": confidences or None,
        "obj_normalized_boxes": None if scene.object_boxes is None else scene.object_boxes.tolist(),
    }
    return {key: value for key, value in row.items() if value is not None}
