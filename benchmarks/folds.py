"""Cross-validation on the real images, through `prepare`, `mmf_run` and `mmf_predict`."""

import json
import os
import re
import sys
from collections.abc import Sequence
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch

from benchmarks.shared_data import shared_data
from mmf_textcap.data.prepare.from_text import prepare
from mmf_textcap.plugin import launcher

Job = tuple[str, list[str]]  # run or predict, and its settings
Image = dict[str, Any]  # a row of the sample data


def real_images(*splits: str) -> list[Image]:
    paths = [shared_data() / "textcaps" / f"sample_{split}.json" for split in splits]
    return [image for path in paths for image in json.loads(path.read_text())["data"]]


def launch(jobs: Sequence[Job]) -> None:
    """Each `run` or `predict` in a process of its own with one thread, one for each core.

    The processes are forked from one that has imported MMF, which saves its start-up.
    """
    context = get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with context.Pool(maxtasksperchild=1) as pool:
        if failure := next(filter(None, pool.imap(_quietly, jobs)), None):
            raise SystemExit(failure)


def _quietly(job: Job) -> str | None:
    torch.set_num_threads(1)
    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    try:
        getattr(launcher, job[0])(job[1])
    except SystemExit as stop:
        return f"{' '.join(job[1])}\n{stop.code}"
    return None


def _as_name(row: str) -> str:
    return re.sub(r"\W+", "_", row)


class Folds:
    """Each fold scores one stretch of the images, and trains on the rest."""

    def __init__(self, images: list[Image], count: int, folder: Path) -> None:
        self.images, self.folders = images, [folder / str(fold) for fold in range(count)]
        for fold, home in enumerate(self.folders):
            if not home.exists():
                home.mkdir(parents=True)
                start, end = (len(images) * n // count for n in (fold, fold + 1))
                for split, rows in {
                    "train": images[:start] + images[end:],
                    "val": images[start:end],
                }.items():
                    (home / f"{split}.json").write_text(json.dumps(rows))
                prepare({s: home / f"{s}.json" for s in ("train", "val")}, home / "data", 3)

    def training(self, name: str, settings: Sequence[str]) -> list[Job]:
        """Runs that validate only once, at the end, so that the scored fold chooses nothing."""
        once = ["run_type=train", f"training.evaluation_interval={10**6}"]
        return [
            ("run", [*settings, *once, *self._places(home, name)])
            for home in self.folders
            if not any((home / name).glob("*_final.pth"))
        ]

    def predicting(
        self, name: str, row: str, settings: Sequence[str] = (), weights: str = ""
    ) -> list[Job]:
        """With the settings of the run `name`, and its own weights or others."""
        return [
            (
                "predict",
                [
                    f"config={home / name}/config.yaml",
                    f"env.report_dir={reports}",
                    *settings,
                    *self._places(home, weights or name),
                ],
            )
            for home in self.folders
            if not (reports := home / "reports" / _as_name(row)).exists()
        ]

    def captions(self, row: str) -> list[str]:
        files = [min((home / "reports" / _as_name(row)).iterdir()) for home in self.folders]
        found = {e["image_id"]: e["caption"] for f in files for e in json.loads(f.read_text())}
        return [found[image["image_id"]] for image in self.images]

    def _places(self, home: Path, name: str) -> list[str]:
        return [f"dataset_config.ocr_captions.root={home / 'data'}", f"env.save_dir={home / name}"]
