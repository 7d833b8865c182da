"""Makes sure that the files a run needs are on disk, or says once what is missing."""

import logging
import os
import shutil
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from mmf_textcap.data.download.archives import unpack
from mmf_textcap.data.download.transfer import (
    MIRROR_VARIABLE,
    Remote,
    UnreachableError,
    fetch,
    remote_size,
    size_on_disk,
)
from mmf_textcap.errors import InputError

logger = logging.getLogger(__name__)
DEMO_COMMAND = "mmf_run config=projects/anchor_captioner/demo.yaml"


@dataclass(frozen=True)
class Download:
    """An entry of `configs/downloads.yaml`, which explains the fields."""

    folder: Path
    provides: list[str]
    url: str | None = None
    sha256: str | None = None
    magic: str | None = None
    unpacked_ratio: float = 0.0
    by_hand: str | None = None

    @property
    def remote(self) -> Remote:
        return Remote(self.url or "", self.sha256, self.magic)

    @property
    def part(self) -> Path:
        return self.folder / f"{self.remote.url.rsplit('/', 1)[-1]}.part"

    @property
    def targets(self) -> list[Path]:
        return [_plain(self.folder / name) for name in self.provides]


def ensure_files(needed: Sequence[Path], known: Sequence[Download]) -> None:
    """Download what is missing of `needed`. Nothing is fetched unless all of it can be had."""
    missing = [path for path in dict.fromkeys(map(_plain, needed)) if not path.exists()]
    if not missing:
        return
    sources = {path: next((d for d in known if path in d.targets), None) for path in missing}
    downloads = [d for d in known if d.url and d in sources.values()]
    with ThreadPoolExecutor(len(downloads) or 1) as pool:
        answers = dict(zip([d.remote for d in downloads], pool.map(_probe, downloads), strict=True))
    sizes = {remote: size for remote, size in answers.items() if isinstance(size, int)}
    if not all(source and source.remote in sizes for source in sources.values()):
        raise InputError(_missing_message(sources, answers))

    _check_disk(downloads, sizes)
    logger.info("Downloading %s in all:", _size(sum(sizes.values())))
    for d in downloads:
        logger.info("  %s from %s into %s", _size(sizes[d.remote]), d.remote.address, d.folder)
    for download in downloads:
        _install(download, sizes[download.remote], missing)


def _probe(download: Download) -> int | str:
    try:
        return remote_size(download.remote)
    except UnreachableError as reason:
        return str(reason)


def _missing_message(sources: dict[Path, Download | None], answers: dict[Remote, int | str]) -> str:
    groups: dict[str, list[Path]] = {}
    for path, source in sources.items():
        if source is None:
            origin = "No download is known for these; check their paths"
        elif not source.url:
            origin = f"By hand, from {source.by_hand}"
        else:
            answer = answers[source.remote]
            state = f"{_size(answer)}, will be fetched" if isinstance(answer, int) else answer
            action = "unpacked into" if source.unpacked_ratio else "saved in"
            origin = f"From {source.remote.address} ({state}), {action} {source.folder}"
        groups.setdefault(origin, []).append(path)
    listing = "".join(
        f"\n  {origin}:" + "".join(f"\n    {path}" for path in paths)
        for origin, paths in groups.items()
    )
    return (
        f"These files are missing, and not all can be downloaded.{listing}\n"
        f"Put them in place, or set {MIRROR_VARIABLE} to a server that has them.\n"
        f"To try the models with no download: {DEMO_COMMAND}"
    )


def _check_disk(downloads: Sequence[Download], sizes: dict[Remote, int]) -> None:
    """Archives are deleted one by one, so each disk needs room for its peak."""
    kept: Counter[int] = Counter()
    for download in downloads:
        download.folder.mkdir(parents=True, exist_ok=True)
        disk, size = download.folder.stat().st_dev, sizes[download.remote]
        unpacked = int(size * download.unpacked_ratio)
        peak = kept[disk] + size - size_on_disk(download.part) + unpacked
        if peak > (free := shutil.disk_usage(download.folder).free):
            raise InputError(
                f"The downloads need about {_size(peak)} on the disk of {download.folder}, which "
                f"has {_size(free)} free. Make room, or set MMF_CACHE_DIR to a larger disk."
            )
        kept[disk] += unpacked or size


def _install(download: Download, size: int, missing: Sequence[Path]) -> None:
    part = download.part
    wanted = [path for path in download.targets if path in missing]
    with FileLock(f"{part}.lock"):
        if all(path.exists() for path in wanted):
            return  # another process was quicker
        fetch(download.remote, size, part)
        if not download.unpacked_ratio:
            part.replace(download.targets[0])
            return
        logger.info("Unpacking %s", part.stem)
        unpack(part, download.folder, download.provides)
        if absent := [path for path in wanted if not path.exists()]:
            raise InputError(
                f"{download.remote.address} does not hold {absent[0]}. The archive is kept as "
                f"{part}; unpack it by hand and set the path in the configuration."
            )
        part.unlink()


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _size(count: int) -> str:
    return str(tqdm.format_sizeof(count, "B"))
