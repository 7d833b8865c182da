"""Decides which weights a run starts from, and keeps it from overwriting another run."""

import logging
from dataclasses import dataclass
from pathlib import Path

from mmf_textcap.checkpoints.reading import weights_file
from mmf_textcap.errors import InputError
from mmf_textcap.training.run_folder import RunFolder
from mmf_textcap.training.run_record import check_nothing_replaced, started_from

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Start:
    weights: Path | None = None  # None: from nothing, and from the model's pretrained parts
    resumes: bool = False  # with that checkpoint's counts, and its place in the data
    keeps_optimizer: bool = True  # when it resumes


def training_start(
    folder: RunFolder, named: Path | None = None, resume: bool = False, resume_best: bool = False
) -> Start:
    """`named` is a checkpoint of this run to go back to, or other weights to begin with."""
    named = named and weights_file(named)
    if not folder.has_weights():
        check_nothing_replaced(folder.path)
        if resume:  # as a cluster's job script passes it from the first start
            logger.warning("%s holds no run to resume, so a new one starts.", folder.path)
        return Start(named)
    if not resume:
        raise InputError(
            f"{folder.path} already holds a run. Set env.save_dir to a new folder, or continue "
            "the run with checkpoint.resume=true."
        )
    if named and not named.exists() and named != started_from(folder.path):
        raise InputError(f"{named} is not a file. Give a checkpoint in {folder.path / 'models'}.")
    if named and folder.path.resolve() in named.resolve().parents[:2]:
        return Start(named, resumes=True)  # a file elsewhere is what the run started from
    return Start(folder.best if resume_best else folder.latest(), resumes=True)


def trained_start(folder: RunFolder, named: Path | None, is_named_now: bool) -> Start:
    """For scoring or predicting. An experiment's file may still name what training began with."""
    named, origin = named and weights_file(named), started_from(folder.path)
    if named and origin and named.resolve() == origin.resolve() and folder.best.exists():
        if is_named_now:
            raise InputError(
                f"{named} is what the run in {folder.path} started from. For the run's own weights "
                "leave checkpoint.resume_file out; for that file's, set another env.save_dir."
            )
    elif named:
        return Start(named)
    if not (best := weights_file(folder.path) if folder.path.is_dir() else folder.best).exists():
        raise InputError(
            f"There are no trained weights: {best} does not exist. Set env.save_dir to the "
            "folder of a training run, or checkpoint.resume_file to a checkpoint."
        )
    return Start(best)
