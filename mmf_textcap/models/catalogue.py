"""Finds a registered model, its defaults and its plan by name."""

from collections.abc import Mapping
from dataclasses import MISSING, asdict, fields
from typing import Any

from mmf_textcap.decoding.settings import DecodingSettings, decoding_defaults
from mmf_textcap.errors import check_name
from mmf_textcap.inputs.settings import InputSettings
from mmf_textcap.models.contract import Model, Plan
from mmf_textcap.parsing import merged, parse, read_defaults
from mmf_textcap.registry import MODELS

_FOR_THE_TRAINER = ("model", "losses", "finetune_lr_scale")


def model_class(name: str) -> type[Model]:
    check_name("model", name, MODELS)
    return MODELS[name]


def lineage(name: str) -> list[str]:
    """The registered models that it is a subclass of, then itself. It inherits their settings."""
    names = {kind: own for own, kind in MODELS.items()}
    return [*(names[kind] for kind in model_class(name).__mro__[:0:-1] if kind in names), name]


def defaults_of(name: str) -> dict[str, Any]:
    """All keys of `model_config.<name>`."""
    files = {own: MODELS[own].defaults for own in lineage(name) if hasattr(MODELS[own], "defaults")}
    blocks = (
        read_defaults(path).get("model_config", {}).get(own, {}) for own, path in files.items()
    )
    common = {
        "decoding": decoding_defaults(),
        "losses": ["caption_softmax"],
        "finetune_lr_scale": 1,
    }
    own = {
        f.name: None if f.default is MISSING else f.default
        for f in fields(MODELS[name].Settings)
        if f.default_factory is MISSING
    }
    return merged(own, common, *blocks, {"model": name})


def make_plan(
    name: str, settings: Mapping[str, Any] | None = None, inputs: InputSettings | None = None
) -> Plan:
    """`settings` replace the model's defaults, as those under `model_config.<name>` do."""
    values, where = merged(defaults_of(name), settings or {}), f"model_config.{name}"
    decoding = parse(DecodingSettings, values.pop("decoding"), f"{where}.decoding")
    own = {key: value for key, value in values.items() if key not in _FOR_THE_TRAINER}
    network: Any = parse(model_class(name).Settings, own, where)
    return Plan(name, network, decoding, parse(InputSettings, asdict(inputs or InputSettings())))
