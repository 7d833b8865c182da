"""Decides which weights a run starts from, and keeps it from overwriting another run."""

import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path

from mmf.common.registry import registry
from omegaconf import DictConfig, OmegaConf

from mmf_textcap.checkpoints.description import (
    check_model,
    description_of,
    read_checkpoint,
    read_weights,
    vocabulary_of,
    weights_file,
)
from mmf_textcap.data.formats.dataset_folder import VOCABULARY
from mmf_textcap.errors import InputError
from mmf_textcap.files import cached_folder, locate
from mmf_textcap.plugin.settings import own_cache
from mmf_textcap.text.vocabulary import Vocabulary
from mmf_textcap.training.run_folder import RunFolder
from mmf_textcap.training.run_record import check_nothing_replaced

logger = logging.getLogger(__name__)


def choose_checkpoint(config: DictConfig, overrides: Mapping[str, str]) -> None:
    """Point MMF's `checkpoint` settings at one checked file, or at none for a fresh start."""
    config.env.save_dir = str(Path(config.env.save_dir).expanduser())
    checkpoint, trains = config.checkpoint, "train" in config.run_type
    if is_run_record(source := Path(overrides["config"])) and (checkpoint.resume or not trains):
        # It names where the run was then, and what it started from.
        if "env.save_dir" not in overrides:
            config.env.save_dir = str(source.parent)
        if not trains or RunFolder(Path(config.env.save_dir)).has_weights():
            checkpoint.resume_file = overrides.get("checkpoint.resume_file")
    continued = _run_to_continue(config) if trains else None
    path = continued or (_named_file(config) if trains else _trained_weights(config, overrides))
    if continued and (
        checkpoint.reset.counts or (checkpoint.reset.all and "checkpoint.reset.all" in overrides)
    ):
        raise InputError(
            "A resumed run keeps its counts. To start anew from its weights, set "
            f"checkpoint.resume_file={continued} and a new env.save_dir."
        )
    checkpoint.resume, checkpoint.reset.all = False, continued is None
    if path is None:
        return
    weights = read_weights(path)
    if continued and config.training.seed in (None, -1):  # the one that the run drew
        stored = read_checkpoint(path).get("config", {})
        config.training.seed = stored.get("training", {}).get("seed")
    check_model(weights, config.model, str(path))
    checkpoint.resume_file = str(path)

    # Weights bring their vocabulary, so that they work on other prepared data.
    key = f"dataset_config.{config.datasets}.processors.answer_processor.params.vocab_file"
    if key not in overrides:
        vocabulary = vocabulary_of(description_of(weights, str(path)))
        if trains and not continued:
            builder = registry.get_builder_class(config.datasets)()
            data = config.dataset_config[config.datasets]
            file = locate(OmegaConf.select(config, key), builder.data_dir(data))
            if file.is_file():
                vocabulary = vocabulary.extended(Vocabulary.read(file).words, builder.style(data))
        OmegaConf.update(config, key, str(_as_file(vocabulary.words)))


def is_run_record(path: Path) -> bool:
    return path.name == "config.yaml" and RunFolder(path.parent).has_weights()


def _named_file(config: DictConfig) -> Path | None:
    name = config.checkpoint.resume_file
    return None if name is None else weights_file(Path(str(name)).expanduser())


def _run_to_continue(config: DictConfig) -> Path | None:
    folder, named = RunFolder(Path(config.env.save_dir)), _named_file(config)
    if not folder.has_weights():
        check_nothing_replaced(folder.path)
        if config.checkpoint.resume:  # as a cluster's job script passes it from the first start
            logger.warning("%s holds no run to resume, so a new one starts.", folder.path)
        return None
    if not config.checkpoint.resume:
        raise InputError(
            f"{folder.path} already holds a run. Set env.save_dir to a new folder, or continue "
            "the run with checkpoint.resume=true."
        )
    if named and not named.exists() and named != folder.started_from():
        raise InputError(f"{named} is not a file. Give a checkpoint in {folder.path / 'models'}.")
    if named and folder.path.resolve() in named.resolve().parents[:2]:
        return named  # an earlier point of this run; a file elsewhere is what it started from
    return folder.best if config.checkpoint.resume_best else folder.latest()


def _trained_weights(config: DictConfig, overrides: Mapping[str, str]) -> Path:
    folder, named = RunFolder(Path(config.env.save_dir)), _named_file(config)
    origin = folder.started_from()
    if named and origin and named.resolve() == origin.resolve() and folder.best.exists():
        if "checkpoint.resume_file" in overrides:
            raise InputError(
                f"{named} is what the run in {folder.path} started from. For the run's own weights "
                "leave checkpoint.resume_file out; for that file's, set another env.save_dir."
            )
    elif named:
        return named
    if not (best := weights_file(folder.path) if folder.path.is_dir() else folder.best).exists():
        raise InputError(
            f"There are no trained weights: {best} does not exist. Set env.save_dir to the "
            "folder of a training run, or checkpoint.resume_file to a checkpoint."
        )
    return best


def _as_file(words: list[str]) -> Path:
    name = hashlib.sha256(repr(words).encode()).hexdigest()[:16]
    folder = own_cache().absolute() / "vocabularies" / name
    cached_folder(folder, lambda scratch: Vocabulary(words).write(scratch / VOCABULARY))
    return folder / VOCABULARY
