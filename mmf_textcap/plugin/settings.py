"""Translates MMF's configuration into the core's typed settings and paths."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar, cast

import torch
from mmf.utils.configuration import get_global_config
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mmf_textcap.checkpoints.description import description_of, read_weights
from mmf_textcap.data.download.missing import Download
from mmf_textcap.errors import InputError
from mmf_textcap.resources import shipped

Settings = TypeVar("Settings")


def typed(kind: type[Settings], node: DictConfig, where: str) -> Settings:
    """The dataclass `kind`, filled from the keys of `node` that it has fields for."""
    names = {member.name for member in fields(cast(Any, kind))}
    try:
        values = cast(dict[str, Any], OmegaConf.to_container(node, resolve=True))
        own = {key: value for key, value in values.items() if key in names}
        return cast(Settings, OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(kind), own)))
    except OmegaConfBaseException as error:
        raise InputError(f"{where}.{error.full_key}: {str(error).splitlines()[0]}") from None


def positive(node: Mapping[str, Any], key: str, default: int, most: int = 10_000) -> int:
    value = node.get(key, default)
    if not isinstance(value, int) or not 1 <= value <= most:
        raise InputError(f"{key}={value}: give a whole number from 1 to {most:,}.")
    return value


def needed_splits(run_type: str) -> Collection[str]:
    """Read as MMF reads it: by the words that it contains."""
    words = {"train": ["train"], "val": ["train", "val"], "test": ["test", "inference", "predict"]}
    return [split for split, signs in words.items() if any(sign in run_type for sign in signs)]


def own_device(config: DictConfig) -> torch.device:
    on_gpu = config.training.device != "cpu" and torch.cuda.is_available()
    return torch.device("cuda", config.device_id) if on_gpu else torch.device("cpu")


def starts_afresh() -> bool:
    """Whether this run needs pretrained parts, because no checkpoint will replace them."""
    config = get_global_config()
    return "train" in config.run_type and not config.checkpoint.resume_file


def starting_weights() -> Mapping[str, Any] | None:
    """The description of the weights that the run loads."""
    path = get_global_config("checkpoint.resume_file")
    return path and description_of(read_weights(Path(path)), path)


def mmf_cache() -> Path:
    return Path(get_global_config("env.cache_dir"))


def own_cache() -> Path:
    return mmf_cache() / "mmf_textcap"


def known_downloads() -> list[Download]:
    config = get_global_config()
    own = {key: config[key] for key in ("env", "downloads") if key in config}
    table = OmegaConf.merge(OmegaConf.load(shipped("configs/downloads.yaml")), own).downloads
    return [typed(Download, entry, f"downloads.{name}") for name, entry in table.items()]
