"""Word vectors from a fastText `.bin` model, memory-mapped where it lies.

The file holds a header, the dictionary, then one matrix with a row for each word and for each
hash bucket of character n-grams. A word's vector is the mean of its own row and its n-grams'.
"""

import mmap
import struct
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmf_textcap.errors import InputError
from mmf_textcap.text.word_index import WordIndex, converted

_MAGIC = 793712314
_SUPERVISED = 3
_HEADER = struct.Struct("<3i24x4i12x3i8xq")
_ENTRY_TAIL = 10  # after a word's bytes: NUL, an 8-byte count and a type
_MATRIX_HEADER = struct.Struct("<?2q")  # quantised, rows, columns


class _Header(NamedTuple):
    magic: int
    version: int
    size: int
    model: int
    buckets: int
    shortest: int
    longest: int
    entries: int
    words: int
    labels: int
    pruned: int


class FastTextVectors:
    def __init__(self, path: Path, cache: Path) -> None:
        self._arguments = (path, cache)
        folder = converted(path, cache, _convert)
        self._index = WordIndex(folder)
        header = self._header = _read_header(path)
        offset = int((folder / "matrix_offset").read_text())
        shape = (header.words + header.buckets, header.size)
        self._matrix = np.asarray(np.memmap(path, "<f4", "r", offset, shape))
        self.size = header.size
        self._vector = lru_cache(maxsize=4096)(self._compute)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments  # a spawned worker maps the file and copies nothing

    def get(self, token: str) -> np.ndarray:
        """The mean over the token's space-separated words, as in MMF."""
        vectors = [self._vector(word) for word in token.split(" ")]
        return vectors[0] if len(vectors) == 1 else np.mean(vectors, axis=0)

    def _compute(self, word: str) -> np.ndarray:
        own_row = self._index.find(word.encode(errors="replace"))
        rows = [] if own_row is None else [own_row]
        if word != "</s>":
            rows.extend(self._ngram_rows(f"<{word}>"))
        return self._matrix[rows].sum(axis=0) * np.float32(1 / max(len(rows), 1))

    def _ngram_rows(self, word: str) -> Iterator[int]:
        header = self._header
        for start in range(len(word)):
            code = 2166136261  # FNV-1a, over bytes that fastText takes as signed
            for length, char in enumerate(word[start : start + header.longest], 1):
                for byte in char.encode(errors="replace"):
                    code = (code ^ (byte if byte < 128 else byte - 256)) * 16777619 & 0xFFFFFFFF
                lone_bracket = length == 1 and start in (0, len(word) - 1)
                if length >= header.shortest and not lone_bracket:
                    yield header.words + code % header.buckets


def _read_header(path: Path) -> _Header:
    with path.open("rb") as file:
        header = _Header(*_HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0")))
    if header.magic != _MAGIC or header.version > 12:
        raise InputError(
            f"{path} is not a fastText model of format 11 or 12. Give a current .bin file, or "
            "read a .vec file with the glove_ocr processor."
        )
    without_ngrams = header.version == 11 and header.model == _SUPERVISED
    return header._replace(longest=0) if without_ngrams or not header.buckets else header


def _convert(source: Path, folder: Path) -> None:
    header = _read_header(source)
    truncated = InputError(f"{source} is cut short or damaged. Get the whole file again.")
    with source.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        position = _HEADER.size

        def dictionary() -> Iterator[bytes]:
            nonlocal position
            for _ in range(header.entries):
                end = data.find(b"\0", position)
                if end < 0:
                    raise truncated
                yield data[position:end]
                position = end + _ENTRY_TAIL

        WordIndex.write(folder, dictionary())
        offset = position + _MATRIX_HEADER.size
        if offset > len(data):
            raise truncated
        quantised, rows, size = _MATRIX_HEADER.unpack_from(data, position)
        if quantised or header.pruned >= 0:
            raise InputError(f"{source} is a quantised fastText model. Give the .bin model.")
        expected = (header.words + header.buckets, header.size)
        if (rows, size) != expected or offset + 4 * rows * size > len(data):
            raise truncated
    (folder / "matrix_offset").write_text(str(offset))
