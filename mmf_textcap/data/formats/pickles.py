"""Loads MMF's pickled files as plain data and NumPy arrays, so that none can run code."""

import codecs
import io
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy._core import multiarray, numeric

from mmf_textcap.errors import InputError

_ALLOWED: dict[tuple[str, str], Any] = {
    ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin1"),
    ("builtins", "bytes"): lambda: b"",
    ("builtins", "set"): set,
    ("builtins", "frozenset"): frozenset,
    ("collections", "OrderedDict"): OrderedDict,
    ("numpy", "dtype"): np.dtype,
    # Pickles only pass this class to _reconstruct. Called, it could read any memory as objects.
    ("numpy", "ndarray"): None,
    ("numpy._core.multiarray", "_reconstruct"): lambda *_: np.empty(0),
    ("numpy._core.multiarray", "scalar"): multiarray.scalar,
    ("numpy._core.numeric", "_frombuffer"): numeric._frombuffer,  # type: ignore[attr-defined]
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        current = module.replace("numpy.core", "numpy._core").replace("__builtin__", "builtins")
        if (current, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return _ALLOWED[current, name]


def _unreadable(origin: object, error: Exception) -> InputError:
    return InputError(
        f"Cannot read {origin}: {error}. Get the file again, or save it with only plain data "
        "and NumPy arrays."
    )


def load_pickle(source: bytes | IO[bytes], origin: object) -> Any:
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        return _DataUnpickler(file, encoding="latin1").load()  # latin1: Python 2's arrays
    except Exception as error:  # a damaged pickle can raise anything
        raise _unreadable(origin, error) from None


def load_npy(path: Path) -> Any:
    """A `.npy` file, of numbers or of pickled plain data."""
    with path.open("rb") as file:
        try:
            is_first_version = np.lib.format.read_magic(file) == (1, 0)
            header = "read_array_header_1_0" if is_first_version else "read_array_header_2_0"
            _, _, dtype = getattr(np.lib.format, header)(file)
            if not dtype.hasobject:
                return np.load(path)
        except (ValueError, EOFError) as error:
            raise _unreadable(path, error) from None
        return load_pickle(file, path)
