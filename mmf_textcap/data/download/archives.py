"""Unpacks chosen parts of a tar or zip archive."""

import shutil
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from mmf_textcap.errors import InputError
from mmf_textcap.files import scratch_beside


def unpack(archive: Path, folder: Path, wanted: Sequence[str]) -> None:
    """Put the `wanted` files and folders into `folder`, each whole or not at all.

    What is there already stays. Links, and names that lead outside the folder, are never written.
    """
    with scratch_beside(archive) as scratch:
        try:
            for name, content in _files(archive):
                path = Path(name)
                if ".." not in path.parts and any(map(path.is_relative_to, wanted)):
                    (scratch / path).parent.mkdir(parents=True, exist_ok=True)
                    with (scratch / path).open("wb") as file:
                        shutil.copyfileobj(content, file, 1 << 20)
        except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
            raise InputError(f"Cannot unpack {archive}: {error}. Delete it and retry.") from None
        for name in wanted:
            if (scratch / name).exists() and not (folder / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(scratch / name, folder / name)


def _files(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name, content
    else:
        with zipfile.ZipFile(archive) as bundle:
            for info in bundle.infolist():
                if not info.is_dir():
                    with bundle.open(info) as content:
                        yield info.filename, content
