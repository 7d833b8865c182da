"""Reads a split in MMF's official layout, and the detector's fc7 layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmf_textcap.data.formats.annotations import optional_fields, read_annotations
from mmf_textcap.data.formats.pickles import load_pickle
from mmf_textcap.data.split import Entry, Split
from mmf_textcap.data.stores.published import MmfStore
from mmf_textcap.errors import InputError

FC7_FILES = ("fc7_w.pkl", "fc7_b.pkl")


@dataclass(frozen=True)
class OfficialFiles:
    annotations: Path
    object_features: Path
    ocr_features: Path


def read_official(parts: Sequence[OfficialFiles], extractor: str) -> Split:
    records = {str(part.annotations): read_annotations(part.annotations) for part in parts}
    entries = []
    for number, part in enumerate(parts):
        stores = MmfStore(part.object_features), MmfStore(part.ocr_features)
        for record in records[str(part.annotations)]:
            for store in stores:
                store.find(record)  # fail now, not hours into a run
            entries.append(Entry(record, stores, number))
    return Split(", ".join(records), entries, extractor, optional_fields(records))


def read_fc7(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Weight (out, in) and bias (out,)."""
    weight, bias = (load_pickle((folder / name).read_bytes(), folder / name) for name in FC7_FILES)
    if not (isinstance(weight, np.ndarray) and isinstance(bias, np.ndarray)):
        raise InputError(
            f"The fc7 files in {folder} are not arrays. Delete them to get them again."
        )
    return weight, bias
