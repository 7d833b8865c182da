"""A row's lists of texts and numbers, checked."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mmf_textcap.errors import InputError

MAX_TEXT_LENGTH = 10_000  # characters of a caption, token or class name
MAX_LIST_LENGTH = 10_000  # captions, tokens or class names of an image


def texts(row: Mapping[str, Any], key: str) -> list[str]:
    values = row.get(key)
    if values is None:
        return []
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if not isinstance(values, list | tuple) or not all(isinstance(v, str) for v in values):
        raise InputError(f'has {key} that is not a list of texts. Write it as ["one", "2"].')
    if len(values) > MAX_LIST_LENGTH or any(len(text) > MAX_TEXT_LENGTH for text in values):
        raise InputError(
            f"has {key} above the limit of {MAX_LIST_LENGTH:,} entries, each of "
            f"{MAX_TEXT_LENGTH:,} characters. Shorten it."
        )
    return list(values)


def numbers(row: Mapping[str, Any], key: str, width: int) -> np.ndarray | None:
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
