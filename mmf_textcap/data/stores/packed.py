"""Features as `textcap prepare` stores them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmf_textcap.data.records import Record
from mmf_textcap.data.split import Regions
from mmf_textcap.errors import InputError


class PackedStore:
    """The rows of all images in one memory-mapped `.npy` file."""

    def __init__(self, path: Path, image_ids: Sequence[str], counts: Sequence[int]) -> None:
        self._arguments = (path, image_ids, counts)
        try:
            self._rows = np.asarray(np.load(path, mmap_mode="r"))
        except (ValueError, EOFError):
            self._rows = np.empty(0)
        if self._rows.ndim != 2 or len(self._rows) != sum(counts):
            raise InputError(f"{path} does not match its annotations. Prepare the data again.")
        ends = np.cumsum(counts).tolist()
        self._spans = {
            image_id: slice(end - count, end)
            for image_id, count, end in zip(image_ids, counts, ends, strict=True)
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments  # a spawned worker maps the file and copies nothing

    def read(self, record: Record) -> Regions:
        return Regions(self._rows[self._spans[record.scene.image_id]])
