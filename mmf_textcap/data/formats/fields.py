"""A row's lists of texts and numbers, checked."""

import ast
import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from mmf_textcap.errors import InputError

Row = Mapping[str, Any]

MAX_TEXT_LENGTH = 10_000  # characters of a caption, token or class name
MAX_LIST_LENGTH = 10_000  # captions, tokens or class names of an image
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")


@lru_cache(maxsize=1024)
def field_name(title: object) -> str:
    """`File Name`, `file-name` and `file_name` are one field."""
    return "_".join(str(title).lower().replace("-", " ").split())


def parse_list(text: str) -> Any:
    """A list as JSON, pandas or NumPy writes it in a cell. Any other text stays as it is."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    try:
        if re.fullmatch(r"\[[\s,]*\]", _QUOTED.sub("", text)):  # NumPy writes no commas
            return list(map(ast.literal_eval, _QUOTED.findall(text)))
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text


def texts(row: Row, key: str) -> list[str]:
    values = row.get(key)
    if values is None:
        return []
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if not isinstance(values, list | tuple) or not all(isinstance(v, str) for v in values):
        raise InputError(f'has {key} that is not a list of texts. Write it as ["one", "2"].')
    if len(values) > MAX_LIST_LENGTH or max(map(len, values), default=0) > MAX_TEXT_LENGTH:
        raise InputError(
            f"has {key} above the limit of {MAX_LIST_LENGTH:,} entries, each of "
            f"{MAX_TEXT_LENGTH:,} characters. Shorten it."
        )
    return list(values)


def numbers(row: Row, key: str, width: int) -> np.ndarray | None:
    """(entries, width), or None if the row has no such field."""
    if row.get(key) is None:
        return None
    try:
        values = np.asarray(row[key], np.float32)
        if np.isfinite(values).all():
            return values.reshape(len(values), width)
    except (ValueError, TypeError):
        pass
    shape = "one number" if width == 1 else "[x1, y1, x2, y2]"
    raise InputError(f"has an unreadable {key}. Give a list with {shape} for each entry.")
