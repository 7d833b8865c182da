"""What the launcher settles before MMF starts, and so before any download."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from mmf.common.registry import registry
from omegaconf import DictConfig, OmegaConf

from mmf_textcap.checkpoints.description import check_model, read_weights
from mmf_textcap.data.prepared import VOCABULARY
from mmf_textcap.errors import InputError
from mmf_textcap.plugin.settings import positive

_RUN_WORDS = {"train", "val", "test", "inference", "predict"}
_COUNTS = (
    "batch_size",
    "checkpoint_interval",
    "evaluation_interval",
    "log_interval",
    "max_updates",
    "update_frequency",
)


def check_settings(config: DictConfig, predicting: bool) -> None:
    words = set(str(config.run_type).split("_"))
    if not words <= _RUN_WORDS or (predicting and "train" in words):
        choices = "val or test" if predicting else "train, val or test, or several as in train_val"
        raise InputError(f"run_type={config.run_type}: give {choices}.")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 or config.distributed.init_method:
        raise InputError("These models run in one process. Start the command without torchrun.")
    for key in _COUNTS:
        positive(config.training, key, 1, most=10**9)

    def registered(kind: str) -> Collection[str]:
        return list(registry.mapping[f"{kind}_name_mapping"])

    optimizers = [name for name in dir(torch.optim) if name[0].isupper()]
    _check_names("optimizer", [config.optimizer], [*optimizers, *registered("optimizer")])
    _check_names("trainer", [config.training.trainer], registered("trainer"))
    _check_names("metric", config.evaluation.metrics, registered("metric"))
    _check_names("loss", config.model_config[config.model].losses, registered("loss"))


def _check_names(kind: str, entries: Iterable[Any], known: Collection[str]) -> None:
    for entry in entries:
        name = entry.get("type") if isinstance(entry, Mapping) else entry
        if name not in known:
            raise InputError(f"There is no {kind} {name}. Known: {', '.join(sorted(known))}.")


def prepare_training(config: DictConfig) -> None:
    """`resume` continues this folder's run; `resume_file` only gives a new run its weights."""
    folder, checkpoint = Path(config.env.save_dir), config.checkpoint
    saved = sorted(folder.glob("*.ckpt"))
    if saved and not checkpoint.resume:
        raise InputError(
            f"{folder} already holds a run. Set env.save_dir to a new folder, or continue "
            "the run with checkpoint.resume=true."
        )
    if saved:
        checkpoint.reset.all = False
        for path in saved:
            check_model(read_weights(path), config.model, str(path))
    elif checkpoint.resume_file:
        checkpoint.resume = False
        _load_only_weights(config, Path(str(checkpoint.resume_file)))


def choose_weights(config: DictConfig, overrides: Mapping[str, str]) -> None:
    """For a run that does not train: `resume_file`, or else the best checkpoint of the folder."""
    checkpoint, source = config.checkpoint, Path(overrides["config"])
    if source.name == "config.yaml" and source.with_name("current.ckpt").exists():
        # A run's own record: it names where the run was then, and what it started from.
        config.env.save_dir = overrides.get("env.save_dir", str(source.parent))
        checkpoint.resume_file = overrides.get("checkpoint.resume_file")
    latest = "checkpoint.resume" in overrides and checkpoint.resume and not checkpoint.resume_best
    path = Path(config.env.save_dir, "current.ckpt" if latest else "best.ckpt")
    if checkpoint.resume_file:
        path = Path(str(checkpoint.resume_file))
    elif not path.exists():
        raise InputError(
            f"There are no trained weights: {path} does not exist. Set env.save_dir to the "
            "folder of a training run, or checkpoint.resume_file to a checkpoint."
        )
    checkpoint.resume = False
    _load_only_weights(config, path)

    # Trained weights bring their vocabulary, so that they can caption other prepared data.
    key = f"dataset_config.{config.datasets}.processors.answer_processor.params.vocab_file"
    vocabulary = Path(checkpoint.resume_file).with_name(VOCABULARY)
    if key not in overrides and vocabulary.is_file():
        OmegaConf.update(config, key, str(vocabulary.absolute()))


def _load_only_weights(config: DictConfig, path: Path) -> None:
    path = path.expanduser()
    check_model(read_weights(path), config.model, str(path))
    config.checkpoint.resume_file, config.checkpoint.reset.all = str(path), True
