"""Reads the rows of a file about images: JSON in several layouts, CSV, or MMF's `imdb_*.npy`."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mmf_textcap.data.formats.pickles import load_npy
from mmf_textcap.data.formats.tables import read_csv, read_json_lines
from mmf_textcap.data.records import parse_id
from mmf_textcap.errors import InputError
from mmf_textcap.files import check_document, read_json

Row = Mapping[str, Any]


def for_each_row(path: Path, handle: Callable[[str, Row], None], rows: Any = None) -> None:
    """Call `handle(image_id, row)`, with lower-case keys. Its errors gain the file and record."""
    is_imdb, handled = path.suffix.lower() == ".npy", False
    for number, row in enumerate(_read_rows(path) if rows is None else rows, 1):
        if not row or (number == 1 and is_imdb and "image_id" not in row):
            continue  # an empty row, or an imdb's header
        image_id = None
        try:
            row = _tidy(row)
            image_id = parse_id(row)
            handle(image_id, row)
        except InputError as problem:
            image = f" (image {image_id})" if image_id else ""
            raise InputError(f"{path}, record {number}{image} {problem}") from None
        handled = True
    if not handled:
        raise InputError(f"{path} holds no records. Give at least one image.")


def _tidy(row: Any) -> Row:
    if not isinstance(row, dict):
        raise InputError('is not an object. Write it as {"image_id": ..., ...}.')
    return {str(key).strip().lower(): value for key, value in row.items()}


def _read_rows(path: Path) -> Iterable[Any]:
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return read_json_lines(path)
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        return read_csv(path)
    if path.suffix.lower() == ".npy":
        check_document(path)
        content = load_npy(path)
        rows = content.tolist() if isinstance(content, np.ndarray) else content
    elif isinstance(rows := read_json(path), dict):
        rows = _rows_of_object(rows)
    if not isinstance(rows, list):
        raise InputError(f'{path} has no list of records. Give [...] or {{"data": [...]}}.')
    return rows


def _rows_of_object(content: dict[str, Any]) -> Any:
    parts = _tidy(content)
    if "data" in parts:
        return parts["data"]
    if "annotations" in parts or "images" in parts:  # COCO
        captions, images = parts.get("annotations", []), parts.get("images", [])
        if not (isinstance(captions, list) and isinstance(images, list)):
            return None
        listed = [_tidy(image) for image in images if image and isinstance(image, dict)]
        return captions + [{"image_id": image.get("id"), **image} for image in listed]
    # pycocoevalcap's own form
    if all(isinstance(v, list) and dict not in map(type, v) for v in content.values()):
        return [{"image_id": key, "reference_strs": texts} for key, texts in content.items()]
    return None
