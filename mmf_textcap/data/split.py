"""A split of a data set: its records, each with the stores that hold its features."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from mmf_textcap.data.formats.annotations import OptionalFields
from mmf_textcap.data.records import Record
from mmf_textcap.structures import Scene


class FeatureStore(Protocol):
    def read(self, record: Record) -> np.ndarray: ...


@dataclass(frozen=True, slots=True)
class Entry:
    record: Record
    stores: tuple[FeatureStore, FeatureStore] | None  # objects, OCR
    part: int = 0  # which of the split's annotation files it is from

    def load(self) -> Scene:
        if self.stores is None:
            return self.record.scene
        objects, ocr = (store.read(self.record) for store in self.stores)
        return replace(self.record.scene, object_features=objects, ocr_features=ocr)


@dataclass(frozen=True)
class Split:
    origin: str  # for messages
    entries: list[Entry]
    extractor: str
    fields: OptionalFields

    def lessons(self, balance: bool, size: int = 1) -> list[tuple[Entry, list[str]]]:
        """Every caption, in groups of up to `size` from one image.

        `balance` repeats the groups of smaller files, so that all have as many.
        """
        parts: dict[int, list[tuple[Entry, list[str]]]] = {}
        for entry in self.entries:
            captions = entry.record.captions
            parts.setdefault(entry.part * balance, []).extend(
                (entry, captions[first : first + size]) for first in range(0, len(captions), size)
            )
        most = max(map(len, parts.values()))
        return [part[n * len(part) // most] for part in parts.values() for n in range(most)]
