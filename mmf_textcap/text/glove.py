"""Word vectors from a GloVe or `.vec` text file, converted once and then memory-mapped."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mmf_textcap.errors import InputError
from mmf_textcap.text.word_index import WordIndex, converted

MAX_LINE_BYTES = 10**6


class GloVeVectors:
    def __init__(self, path: Path, cache: Path) -> None:
        self._arguments = (path, cache)
        folder = converted(path, cache, _convert)
        self._index = WordIndex(folder)
        table = np.asarray(np.memmap(folder / "vectors.f32", "<f4", "r"))
        self._table = table.reshape(len(self._index.rows), -1)
        self.size: int = self._table.shape[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments  # a spawned worker maps the file and copies nothing

    def get(self, word: str) -> np.ndarray | None:
        row = self._index.find(word.encode(errors="replace"))
        return None if row is None else self._table[row]


def _convert(source: Path, folder: Path) -> None:
    with source.open("rb") as lines, (folder / "vectors.f32").open("wb") as table:
        WordIndex.write(folder, _copy_vectors(source, lines, table))


def _copy_vectors(source: Path, lines: BinaryIO, table: BinaryIO) -> Iterator[bytes]:
    """Write each line's numbers to `table`, and yield its word."""
    size = rows = promised_rows = 0
    for number, line in enumerate(iter(lambda: lines.readline(MAX_LINE_BYTES), b""), 1):
        fields = line.removeprefix(codecs.BOM_UTF8).rstrip().split(b" ")
        if fields == [b""]:
            continue
        if not size and len(fields) == 2 and all(field.isdigit() for field in fields):
            promised_rows, size = map(int, fields)  # the header of a .vec file
            continue
        size = size or len(fields) - 1
        try:
            if not 0 < size < len(fields):
                raise ValueError
            vector = np.array(fields[-size:], np.float32)
            if not np.isfinite(vector).all():
                raise ValueError
        except ValueError:
            raise InputError(
                f"{source}, line {number}: expected a word and {size or 'its'} numbers, separated "
                "by spaces. Give a whole, unpacked GloVe or .vec text file."
            ) from None
        table.write(vector.astype("<f4").tobytes())
        rows += 1
        yield b" ".join(fields[:-size])  # glove.840B has words with spaces
    if rows < max(promised_rows, 1):
        raise InputError(f"{source} ends after {rows} vectors. Get the whole file again.")
