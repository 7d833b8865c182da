"""Features as MMF publishes them."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import lmdb
import numpy as np

from mmf_textcap.data.formats.pickles import load_npy, load_pickle
from mmf_textcap.data.records import Record
from mmf_textcap.data.split import Regions
from mmf_textcap.errors import InputError


@cache
def _open_lmdb(path: str) -> Any:
    data = Path(path, "data.mdb") if Path(path).is_dir() else Path(path)
    try:
        env = lmdb.open(path, subdir=Path(path).is_dir(), readonly=True, lock=False)
    except lmdb.Error as error:
        raise InputError(f"Cannot open the feature store {error}. Get it again.") from None
    if (env.info()["last_pgno"] + 1) * env.stat()["psize"] > data.stat().st_size:
        env.close()
        raise InputError(f"{data} is cut short. Delete {path} and get it again.")
    return env


def shared_lmdb(path: str | Path) -> Any:
    """A read-only handle. lmdb allows a process one per file; forked workers inherit it."""
    return _open_lmdb(os.path.realpath(path))


class MmfStore:
    """An LMDB, or a folder with a `.npy` file per image."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._real_path = os.path.realpath(path)
        self._is_lmdb = path.is_file() or (path / "data.mdb").is_file()

    @property
    def _lmdb(self) -> Any:
        return _open_lmdb(self._real_path)

    def find(self, record: Record) -> str:
        """The image's key in this store."""
        keys = list(dict.fromkeys(_possible_keys(record)))
        for key in keys:
            if self._has(key):
                return key
        raise InputError(
            f"Image {record.scene.image_id} is not in the feature store {self.path} (looked for "
            f"{keys[0]}). Check that the annotations and the features are of the same split."
        )

    def read(self, record: Record) -> Regions:
        key = self.find(record)
        origin = f"{key} in {self.path}"
        if self._is_lmdb:
            with self._lmdb.begin() as transaction:
                entry = load_pickle(transaction.get(key.encode()), origin)
        else:
            info = self.path / f"{key}_info.npy"
            stored = np.ravel(load_npy(info))[0] if info.is_file() else None
            entry = stored if isinstance(stored, dict) else {}
            entry["features"] = load_npy(self.path / f"{key}.npy")
        features = entry.get("features") if isinstance(entry, dict) else None
        if not (isinstance(features, np.ndarray) and features.ndim == 2):
            raise InputError(f"{origin} is not an array of (regions, features). Extract it again.")
        return Regions(features, _own_boxes(entry, origin))

    def _has(self, key: str) -> bool:
        if not self._is_lmdb:
            return (self.path / f"{key}.npy").is_file()
        with self._lmdb.begin() as transaction:
            return bool(transaction.cursor().set_key(key.encode()))


def _own_boxes(entry: dict[str, Any], origin: str) -> np.ndarray | None:
    pixels, width, height = (entry.get(key) for key in ("bbox", "image_width", "image_height"))
    if pixels is None or not (width and height):
        return None
    if np.shape(pixels) != (len(entry["features"]), 4):
        raise InputError(f"{origin} lacks a bbox for each row of features. Extract it again.")
    return np.asarray(pixels, np.float32) / np.array([width, height] * 2, np.float32)


def _possible_keys(record: Record) -> Iterator[str]:
    for path in record.feature_paths:
        key = path.replace("\\", "/").rsplit(".", 1)[0]
        yield key  # train/<id>
        yield key.replace("/", "\\")  # a store written on Windows
        yield key.replace("/", "_images/", 1)  # Pythia's OCR folders
        if "COCO" in key:
            yield key.rsplit("_", 1)[-1].lstrip("0") or "0"
    yield record.scene.image_id
