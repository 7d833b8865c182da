"""Runs `mmf_run` and `mmf_predict` side by side, one on each core."""

import json
import os
import sys
from collections.abc import Sequence
from multiprocessing import get_context
from pathlib import Path

import torch

from mmf_textcap.plugin import launcher

Job = tuple[str, list[str]]  # run or predict, and its settings
# A run that validates only at its end, so that the scored images choose nothing.
UNCHOSEN = ["run_type=train", f"training.evaluation_interval={10**6}"]


def launch(jobs: Sequence[Job]) -> None:
    """Each in a process of its own with one thread.

    The processes are forked from one that has imported MMF, which saves its start-up.
    """
    context = get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with context.Pool(maxtasksperchild=1) as pool:
        if failure := next(filter(None, pool.imap(_quietly, jobs)), None):
            raise SystemExit(failure)


def is_trained(run: Path) -> bool:
    return any(run.glob("*_final.pth"))


def captions_in(file: Path) -> dict[str, str]:
    """Of an EvalAI file, by image."""
    return {entry["image_id"]: entry["caption"] for entry in json.loads(file.read_text())}


def _quietly(job: Job) -> str | None:
    torch.set_num_threads(1)
    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    try:
        getattr(launcher, job[0])(job[1])
    except SystemExit as stop:
        return f"{' '.join(job[1])}\n{stop.code}"
    return None
