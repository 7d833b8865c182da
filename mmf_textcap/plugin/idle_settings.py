"""Refuses a setting that the user changed, but that would do nothing in this experiment."""

from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from mmf_textcap.data.formats.dataset_folder import read_manifest
from mmf_textcap.errors import InputError
from mmf_textcap.structures import CLASS_NAMES

_NEVER_READ = (
    "start_rank training.fast_read training.dataset_size_proportional_sampling "
    "checkpoint.resume_pretrained checkpoint.zoo_config_override"
)
_SCHEDULE = "training.lr_steps training.lr_ratio training.warmup_*"
_ROLES = ("answer_processor", "context_processor", "phoc_processor")
Rule = tuple[object, str, str]  # whether it holds, the keys that are then idle, and the reason


def refuse_idle(config: DictConfig, changed: Collection[str]) -> None:
    for holds, patterns, reason in (*_training(config), *_model(config), *_data(config)):
        for key in changed if holds else []:
            if any(fnmatchcase(key, pattern) for pattern in patterns.split()):
                raise InputError(f"{key} would do nothing {reason}. Remove it, or change that.")


def _training(config: DictConfig) -> Iterator[Rule]:
    training, trainer = config.training, config.training.trainer
    unread = {
        "textcap_trainer": "training.verbose_dump checkpoint.save_git_details",
        "base_trainer": "training.update_frequency training.bf16 training.cpu_piece_size "
        "training.fp16 checkpoint.max_to_keep",
        "mmf": "training.bf16 training.cpu_piece_size",
    }
    yield True, f"{_NEVER_READ} {unread.get(trainer, '')}", f"with training.trainer={trainer}"
    yield not training.lr_scheduler, f"{_SCHEDULE} scheduler.*", "with training.lr_scheduler=false"
    yield config.scheduler.type != "pythia", _SCHEDULE, "unless scheduler.type=pythia"
    yield not training.use_warmup, "training.warmup_*", "with training.use_warmup=false"
    yield not training.lr_steps, "training.lr_ratio", "without training.lr_steps"
    has_norm = training.max_grad_l2_norm is not None
    if training.clip_gradients and not has_norm:
        yield True, "training.clip_gradients", "without training.max_grad_l2_norm"
    if has_norm and not training.clip_gradients:
        yield True, "training.max_grad_l2_norm", "with training.clip_gradients=false"
    if not training.early_stop.enabled:
        yield True, "training.early_stop.patience", "with training.early_stop.enabled=false"


def _model(config: DictConfig) -> Iterator[Rule]:
    own, where = config.model_config[config.model], f"model_config.{config.model}"
    if not (own.get("fc7_size") or own.get("text_encoder")):
        yield True, f"{where}.finetune_lr_scale", "without fc7 or a text encoder"
    if own.get("graph") in ("all", "around", "random", "truth"):
        yield True, f"{where}.decoding.*_threshold", f"with graph={own.graph}"
    if own.get("copy_classes"):
        root = config.dataset_config[config.datasets].get("root")
        has_classes = root and read_manifest(Path(str(root)).expanduser()).extractor == CLASS_NAMES
        yield not has_classes, f"{where}.copy_classes", "on data with features for its objects"


def _data(config: DictConfig) -> Iterator[Rule]:
    own, where = config.dataset_config[config.datasets], f"dataset_config.{config.datasets}"
    processors = f"{where}.processors"
    yield own.word_vectors, f"{processors}.context_processor.*", f"beside {where}.word_vectors"
    limit = OmegaConf.select(own, "processors.answer_processor.params.max_length")
    for role in own.processors:
        yield (
            role not in _ROLES,
            f"{processors}.{role}.*",
            f"unless it is one of {', '.join(_ROLES)}",
        )
        if OmegaConf.select(own, f"processors.{role}.params.max_length") != limit:
            reason = f"while answer_processor.params.max_length={limit}"
            yield True, f"{processors}.{role}.params.max_length", reason
    if own.get("balance"):
        files = own.annotations.train
        yield isinstance(files, str) or len(files) < 2, f"{where}.balance", "with one training file"
