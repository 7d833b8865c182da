"""Refuses settings that would fail late, or not at all, before anything is downloaded."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, cast

import torch
from mmf.common.registry import registry
from mmf.utils.build import build_optimizer, build_scheduler
from omegaconf import DictConfig, OmegaConf

from mmf_textcap.errors import InputError, check_name
from mmf_textcap.networks.config import AnchorConfig
from mmf_textcap.plugin.metrics import ANCHOR_METRICS

_RUN_WORDS = {"train", "val", "test", "inference", "predict"}
_WHOLE_NUMBERS = {  # and the least of each
    "training.batch_size": 1,
    "training.checkpoint_interval": 1,
    "training.cpu_piece_size": 1,
    "training.early_stop.patience": 0,
    "training.evaluation_interval": 1,
    "training.log_interval": 1,
    "training.lr_steps": 0,
    "training.max_epochs": 1,
    "training.max_updates": 1,
    "training.num_workers": 0,
    "training.seed": -1,
    "training.update_frequency": 1,
    "training.warmup_iterations": 0,
    "checkpoint.max_to_keep": -1,
    "distributed.rank": 0,
    "distributed.world_size": 1,
}
_CHOICES = {
    "training.clip_norm_mode": ["all"],
    "training.device": ["auto", "cpu", "cuda"],
    "training.log_format": ["simple", "json"],
    "training.logger_level": ["debug", "info", "warning", "error", "critical"],
    "evaluation.predict_file_format": ["json", "csv"],
}
_UNSUPPORTED = {
    "training.evaluate_metrics": "Metrics cover a whole split; lower training.evaluation_interval.",
    "checkpoint.resume_zoo": "Convert the zoo's archive with `textcap import`.",
    "checkpoint.pretrained_state_mapping": "checkpoint.resume_file loads all of a model's weights.",
}


def check_settings(config: DictConfig, predicting: bool) -> None:
    words = set(str(config.run_type).split("_"))
    if not words <= _RUN_WORDS or (predicting and "train" in words):
        choices = "val or test" if predicting else "train, val or test, or several as in train_val"
        raise InputError(f"run_type={config.run_type}: give {choices}.")
    _check_numbers(config)
    _check_options(config)

    optimizers = [name for name in dir(torch.optim) if name[0].isupper()]
    _check_names("optimizer", [config.optimizer], [*optimizers, *_registered("optimizer")])
    _check_names("scheduler", [config.scheduler], _registered("scheduler"))
    _check_names("trainer", [config.training.trainer], _registered("trainer"))
    metrics = _check_parts("metric", config.evaluation.metrics)
    losses = _check_parts("loss", config.model_config[config.model].losses)
    _check_proposal(config, words, metrics, [] if predicting else losses)
    if not losses:
        raise InputError(f"model_config.{config.model}.losses is empty. Give caption_bce at least.")
    first = config.model_config[config.model].losses[0]
    if (
        losses == ["self_critical"]
        and not isinstance(first, str)
        and OmegaConf.select(first, "params.after")
    ):
        raise InputError(
            "Nothing is learnt until self_critical starts. Add a loss, or remove after."
        )
    if "train" in words:
        _check_criterion(config, metrics, losses)
    with _parameters_of("optimizer"):
        optimizer = build_optimizer(torch.nn.Linear(1, 1), config)
    if config.scheduler.type != "pythia" or config.scheduler.params:
        with _parameters_of("scheduler"):
            build_scheduler(optimizer, config)


def check_processes(config: DictConfig) -> None:
    if config.distributed.port > 0:
        raise InputError("distributed.port is not supported. Have Slurm start torchrun instead.")
    trainer, devices = (
        config.training.trainer,
        max(config.distributed.world_size, torch.cuda.device_count()),
    )
    if trainer == "base_trainer" and config.training.device == "cpu" and torch.cuda.is_available():
        raise InputError('base_trainer ignores training.device=cpu. Set CUDA_VISIBLE_DEVICES="".')
    if devices > 1 and trainer in ("base_trainer", "mmf"):
        raise InputError(
            f"{trainer} runs these models in one process, on one GPU. Use textcap_trainer on the "
            "bundled MMF, or set distributed.world_size=1 and CUDA_VISIBLE_DEVICES=0."
        )


def _check_numbers(config: DictConfig) -> None:
    for key, least in _WHOLE_NUMBERS.items():
        value = OmegaConf.select(config, key)
        values = value if key.endswith("lr_steps") else [value]
        if value is None and key.endswith(("max_epochs", "seed", "cpu_piece_size")):
            continue
        if not all(type(number) is int and least <= number < 2**32 for number in values):
            raise InputError(f"{key}={value}: give a whole number of {least} or more.")
    training = config.training
    factors = ["training.warmup_factor", "training.lr_ratio"]
    for key in [*factors, f"model_config.{config.model}.finetune_lr_scale"]:
        if not OmegaConf.select(config, key) >= 0:
            raise InputError(f"{key}={OmegaConf.select(config, key)}: give 0 or more.")
    if list(training.lr_steps) != sorted(training.lr_steps):
        raise InputError(f"training.lr_steps={training.lr_steps}: give them in rising order.")
    if training.use_warmup and not training.warmup_iterations:
        raise InputError("training.warmup_iterations=0: set training.use_warmup=false instead.")
    if (norm := training.max_grad_l2_norm) is not None and not (
        type(norm) in (int, float) and norm > 0
    ):
        raise InputError(f"training.max_grad_l2_norm={norm}: give a number above 0, or null.")


def _check_options(config: DictConfig) -> None:
    for key, known in _CHOICES.items():
        check_name(key, OmegaConf.select(config, key), known)
    for key, remedy in _UNSUPPORTED.items():
        if OmegaConf.select(config, key):
            raise InputError(f"{key} is not supported. {remedy}")
    if config.training.fp16 and config.training.bf16:
        raise InputError("training.fp16 and training.bf16 are both set. Choose one.")
    if config.training.tensorboard and "train" in config.run_type and not find_spec("tensorboard"):
        raise InputError("training.tensorboard needs a package. Run: pip install tensorboard")


def _registered(kind: str) -> Collection[str]:
    return list(registry.mapping[f"{kind}_name_mapping"])


def _check_parts(kind: str, entries: Any) -> list[str]:
    """Metrics or losses: each known, listed once, and with `params` that it takes."""
    if isinstance(entries, str):
        raise InputError(f"Give each {kind} in a list, as in [{entries}].")
    names = _check_names(kind, entries, _registered(kind))
    for name, entry in zip(names, entries, strict=True):
        if names.count(name) > 1:
            raise InputError(f"The {kind} {name} is listed twice. Keep one.")
        for key in entry if isinstance(entry, Mapping) else []:
            check_name(f"{kind} key", key, ["type", "params"])
        if isinstance(entry, Mapping) and entry.get("params"):
            with _parameters_of(name):
                registry.mapping[f"{kind}_name_mapping"][name](**entry["params"])
    return names


@contextmanager
def _parameters_of(owner: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise InputError(f"{owner}.params: {error}. Correct or remove it.") from None


def _check_names(kind: str, entries: Iterable[Any], known: Collection[str]) -> list[str]:
    names = [entry.get("type") if isinstance(entry, Mapping) else entry for entry in entries]
    for name in names:
        check_name(kind, name, known)
    return cast(list[str], names)


def _check_proposal(
    config: DictConfig, run_words: set[str], metrics: list[str], losses: list[str]
) -> None:
    settings, _ = registry.get_model_class(config.model).settings(config.model_config[config.model])
    proposal = settings.proposal
    learnt = {
        "anchor_bce": proposal and proposal.anchor == "learnt",
        "graph_bce": proposal and proposal.learns_graph,
        **dict.fromkeys(["draft_bce", "draft_softmax"], isinstance(settings, AnchorConfig)),
    }
    if unused := [name for name in losses if not learnt.get(name, True)]:
        raise InputError(
            f"{unused[0]} is a loss of anchor_captioner, for a part that this model does not "
            "learn. Remove it from losses."
        )
    if not proposal and (wrong := set(metrics).intersection(ANCHOR_METRICS)):
        raise InputError(f"{config.model} has no anchors. Remove {min(wrong)} from the metrics.")
    if proposal and proposal.is_oracle and not run_words <= {"train", "val"}:
        raise InputError(
            "This experiment is an oracle: its anchors or graphs come from the references, so it "
            "is never run on a test split. Use run_type=val."
        )


def _check_criterion(config: DictConfig, metrics: list[str], losses: list[str]) -> None:
    """It chooses best.ckpt, so it must be measured, and be followed in the right direction."""
    stop = config.training.early_stop
    criterion = stop.criteria.removeprefix("val/")
    low = ["total_loss", *(f"{config.datasets}/{name}" for name in losses)]
    measured = low + [f"{config.datasets}/{name}" for name in metrics]
    _check_names("training.early_stop.criteria", [criterion], measured)
    if stop.minimize != (criterion in low):
        raise InputError(
            f"This would keep the checkpoint with the worst {criterion}. "
            f"Set training.early_stop.minimize={str(criterion in low).lower()}."
        )
