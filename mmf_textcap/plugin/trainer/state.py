"""Puts a trainer's whole state into a checkpoint, and takes it out again."""

import logging
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from mmf_textcap.checkpoints.description import read_checkpoint
from mmf_textcap.errors import InputError
from mmf_textcap.plugin.experiment import leaves
from mmf_textcap.plugin.trainer.updates import Updater
from mmf_textcap.training.progress import Progress
from mmf_textcap.training.run_folder import RunFolder

logger = logging.getLogger(__name__)
_RECIPE = ("training.", "optimizer.", "scheduler.", "model_config.", "dataset_config.")


def snapshot(config: DictConfig, updater: Updater, progress: Progress) -> dict[str, Any]:
    """The order of the data, dropout and the schedule all follow from the seed and `progress`."""
    if not all(parameter.isfinite().all() for parameter in updater.model.parameters()):
        raise InputError(
            f"The weights are not finite after update {progress.num_updates}. Earlier checkpoints "
            "are kept. Try a lower optimizer.params.lr."
        )
    return {
        "model": updater.model.state_dict(),
        "optimizer": updater.optimizer.state_dict(),
        "fp16_scaler": updater.scaler.state_dict(),
        **vars(progress),
        "config": OmegaConf.to_container(config, resolve=True),
    }


def resume(config: DictConfig, updater: Updater, folder: RunFolder) -> Progress:
    """From `checkpoint.resume_file`, whose weights are loaded. Rates are the experiment's."""
    path = Path(config.checkpoint.resume_file)
    stored = read_checkpoint(path, mmap=False)  # the optimiser keeps these tensors
    if not {"optimizer", "num_updates", "config"} <= stored.keys():
        raise InputError(
            f"{path} holds weights alone, so there is no run to resume. Start a new one from it: "
            "give it as checkpoint.resume_file, with a new env.save_dir."
        )
    _compare_settings(stored["config"], config, path)
    if not config.checkpoint.reset.optimizer:
        configured = updater.optimizer.state_dict()["param_groups"]
        pairs = zip(stored["optimizer"]["param_groups"], configured, strict=True)
        groups = [then | now for then, now in pairs]
        updater.optimizer.load_state_dict(stored["optimizer"] | {"param_groups": groups})
        if stored.get("fp16_scaler"):
            updater.scaler.load_state_dict(stored["fp16_scaler"])

    progress = Progress.of(stored)
    if folder.best.exists():  # it may be from later on, and only a better one may replace it
        progress.take_best_from(Progress.of(read_checkpoint(folder.best)))
    else:
        progress.take_best_from(Progress())
    logger.info("Resuming from update %d of %s", progress.num_updates, path)
    return progress


def _compare_settings(stored: dict[str, Any], config: DictConfig, path: Path) -> None:
    now: Any = OmegaConf.to_container(config, resolve=True)
    old, new = dict(leaves(stored)), dict(leaves(now))
    changed = [key for key in old if key.startswith(_RECIPE) and old[key] != new.get(key, old[key])]
    fixed = ["training.early_stop.criteria"] + ["optimizer.type"] * (
        not config.checkpoint.reset.optimizer
    )
    for key in set(fixed).intersection(changed):
        raise InputError(f"{path} has {key}={old[key]}. Resume with that, or start a new run.")
    if changes := [
        f"{k} from {old[k]} to {new[k]}" for k in changed if not k.endswith("vocab_file")
    ]:
        logger.warning("Resuming with other settings: %s.", "; ".join(changes))
