"""Decides which weights a run starts from, and keeps it from overwriting another run."""

import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from mmf_textcap.checkpoints.description import DESCRIPTION_KEY, check_model, read_weights
from mmf_textcap.data.prepared import VOCABULARY
from mmf_textcap.errors import InputError
from mmf_textcap.files import cached_folder
from mmf_textcap.plugin.settings import own_cache
from mmf_textcap.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)


def choose_checkpoint(config: DictConfig, overrides: Mapping[str, str]) -> None:
    """Point MMF's `checkpoint` settings at one checked file, or at none for a fresh start."""
    config.env.save_dir = str(Path(config.env.save_dir).expanduser())
    checkpoint, trains = config.checkpoint, "train" in config.run_type
    continued = _run_to_continue(config) if trains else None
    path = continued or (_named_file(config) if trains else _trained_weights(config, overrides))
    checkpoint.resume, checkpoint.reset.all = False, continued is None
    if path is None:
        return
    weights = read_weights(path)
    check_model(weights, config.model, str(path))
    checkpoint.resume_file = str(path)

    # Weights bring their vocabulary, so that they work on other prepared data.
    key = f"dataset_config.{config.datasets}.processors.answer_processor.params.vocab_file"
    if key not in overrides:
        OmegaConf.update(config, key, str(_as_file(weights[DESCRIPTION_KEY]["vocabulary"])))


def _named_file(config: DictConfig) -> Path | None:
    name = config.checkpoint.resume_file
    return None if name is None else Path(str(name)).expanduser()


def _run_to_continue(config: DictConfig) -> Path | None:
    folder, named = Path(config.env.save_dir), _named_file(config)
    if not any(folder.glob("*.ckpt")):
        if config.checkpoint.resume:  # as a cluster's job script passes it from the first start
            logger.warning("%s holds no run to resume, so a new one starts.", folder)
        return None
    if not config.checkpoint.resume:
        raise InputError(
            f"{folder} already holds a run. Set env.save_dir to a new folder, or continue "
            "the run with checkpoint.resume=true."
        )
    if named and folder.resolve() in named.resolve().parents[:2]:
        return named  # an earlier point of this run; a file elsewhere is what it started from
    return folder / ("best.ckpt" if config.checkpoint.resume_best else "current.ckpt")


def _trained_weights(config: DictConfig, overrides: Mapping[str, str]) -> Path:
    checkpoint, source = config.checkpoint, Path(overrides["config"])
    if source.name == "config.yaml" and any(source.parent.glob("*.ckpt")):
        # A run's own record: it names where the run was then, and what it started from.
        if "env.save_dir" not in overrides:
            config.env.save_dir = str(source.parent)
        checkpoint.resume_file = overrides.get("checkpoint.resume_file")
    if named := _named_file(config):
        return named
    latest = "checkpoint.resume" in overrides and checkpoint.resume and not checkpoint.resume_best
    path = Path(config.env.save_dir, "current.ckpt" if latest else "best.ckpt")
    if not path.exists():
        raise InputError(
            f"There are no trained weights: {path} does not exist. Set env.save_dir to the "
            "folder of a training run, or checkpoint.resume_file to a checkpoint."
        )
    return path


def _as_file(words: list[str]) -> Path:
    name = hashlib.sha256(repr(words).encode()).hexdigest()[:16]
    folder = own_cache().absolute() / "vocabularies" / name
    cached_folder(folder, lambda scratch: Vocabulary(words).write(scratch / VOCABULARY))
    return folder / VOCABULARY
