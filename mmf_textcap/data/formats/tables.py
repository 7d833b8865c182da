"""Rows from JSON Lines and from CSV files."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from mmf_textcap.data.records import PHOTO_KEYS
from mmf_textcap.errors import InputError
from mmf_textcap.files import read_text

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 20
_CAPTION_COLUMN = re.compile(r"captions?_?\d+|captions|reference_strs|alt_text|description|comment")


def read_json_lines(path: Path) -> Iterator[Any]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            yield json.loads(line) if line.strip() else None
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {number} is not JSON: {error}. Give an object a line."
            ) from None


def read_csv(path: Path) -> Iterator[dict[str, Any] | None]:
    """None for the header and the rows above it, so that records are numbered as rows are."""
    text = read_text(path)
    separator, above, header = _find_header(text, path)
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for number, cells in enumerate(rows, 1):
            if number <= above + 1 or not any(map(str.strip, cells)) or _names(cells) == header:
                yield None
            elif any(map(str.strip, cells[len(header) :])):
                raise InputError(
                    f"{path}, record {number} has more cells than the header. Put a caption that "
                    f"holds {separator!r} in double quotes."
                )
            else:
                yield _record(header, cells)
    except csv.Error as error:
        raise InputError(f"{path}, line {rows.line_num}: {error}. Check its quotes.") from None


def _find_header(text: str, path: Path) -> tuple[str, int, list[str]]:
    """The separator and the first row that name an image column beside another."""
    for separator in _SEPARATORS:
        rows = csv.reader(io.StringIO(text[:100_000]), delimiter=separator, skipinitialspace=True)
        for above, header in enumerate(map(_names, islice(rows, _ROWS_ABOVE_HEADER))):
            if {"image_id", *PHOTO_KEYS}.intersection(header) and (
                len(header) > 1 or separator == "|"
            ):
                if repeated := [n for n in header if n and n != "caption" and header.count(n) > 1]:
                    raise InputError(f"{path} has two columns named {repeated[0]}. Keep one.")
                return separator, above, header
    raise InputError(f"{path} has no header with an image column. Start it with: image,caption")


def _names(cells: list[str]) -> list[str]:
    names = ["_".join(cell.lower().replace("-", " ").split()) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _record(header: list[str], cells: list[str]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, cell in zip(header, map(str.strip, cells), strict=False):
        value: Any = cell
        if cell.startswith("[") and (
            name.startswith("ocr") or name in ("image_classes", "reference_strs", "captions")
        ):
            try:
                value = json.loads(cell)
            except ValueError:
                value = {}  # which the record's checks refuse, by the column's name
        if name == "caption" or _CAPTION_COLUMN.fullmatch(name):
            record.setdefault("captions", []).extend(value if isinstance(value, list) else [value])
        elif cell:
            record[name] = value
    return record
