"""A memory-mapped map from words to row numbers, and the cache that holds converted files."""

import hashlib
import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from mmf_textcap.errors import InputError
from mmf_textcap.files import cached_folder

logger = logging.getLogger(__name__)
CACHE_VERSION = 1


class WordIndex:
    """Sorted 64-bit hashes beside their rows, so that a look-up reads only a few pages."""

    def __init__(self, folder: Path) -> None:
        self.hashes, self.rows = np.asarray(np.load(folder / "index.npy", mmap_mode="r"))

    @staticmethod
    def write(folder: Path, words: Iterable[bytes]) -> None:
        hashes = np.fromiter(map(_hash, words), np.int64)
        rows = np.argsort(hashes, kind="stable")
        np.save(folder / "index.npy", np.stack([hashes[rows], rows]))

    def find(self, word: bytes) -> int | None:
        """The word's row; of a repeated word, the last."""
        key = _hash(word)
        at = self.hashes.searchsorted(key, side="right") - 1
        return int(self.rows[at]) if at >= 0 and self.hashes[at] == key else None


def _hash(word: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(word, digest_size=8).digest(), signed=True)


def converted(source: Path, cache: Path, convert: Callable[[Path, Path], None]) -> Path:
    """The folder that `convert(source, folder)` fills, once for each state of the file."""
    if not source.is_file():
        raise InputError(f"{source} is not a file. Check the path of the word vectors.")
    if source.suffix.lower() in (".zip", ".gz", ".bz2", ".xz", ".7z", ".tar", ".tgz"):
        raise InputError(f"{source} is an archive. Unpack it, and give the file of word vectors.")
    stat = source.stat()
    state = f"{CACHE_VERSION} {source.resolve()} {stat.st_size} {stat.st_mtime_ns}"
    folder = cache / f"{source.name}-{hashlib.sha256(state.encode()).hexdigest()[:16]}"

    def fill(scratch: Path) -> None:
        logger.info("Indexing %s, once, into %s", source, folder)
        convert(source, scratch)

    return cached_folder(folder, fill)
