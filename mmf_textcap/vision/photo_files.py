"""Tells photos from other files by their names, and lists those of a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpe", ".jpeg", ".jpg", ".mpo"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
)


def is_photo_name(name: object) -> bool:
    return isinstance(name, str) and name.rstrip().lower().endswith(SUFFIXES)


def photos_in(folder: Path) -> list[Path]:
    return sorted(path for path in files_in(folder) if is_photo_name(path.name))


def files_in(folder: Path) -> Iterator[Path]:
    """Also in subfolders, linked or not. Hidden files and folders are left out."""
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        folders[:] = [n for n in folders if not n.startswith(".") and not _is_loop(here / n)]
        yield from (here / name for name in files if not name.startswith("."))


def _is_loop(folder: Path) -> bool:
    """Whether it is a link to a folder that we are already inside."""
    return folder.is_symlink() and any(
        above.resolve().is_relative_to(folder.resolve()) for above in folder.parents
    )
