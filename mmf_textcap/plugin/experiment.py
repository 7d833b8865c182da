"""Builds an experiment's configuration from its YAML file and the command line's overrides."""

from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

import torch
import yaml
from mmf.common.registry import registry
from mmf.utils.configuration import Configuration
from mmf.utils.general import get_mmf_root
from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mmf_textcap.compat import version
from mmf_textcap.errors import InputError
from mmf_textcap.files import check_document
from mmf_textcap.resources import shipped

_OPEN_SECTIONS = {"params", "downloads", "pretrained_state_mapping"}
_MAY_BE_NULL = ("text_encoder", "proposal", "scenes", "_processor", "params")
_CHECKED_LATER = ("max_grad_l2_norm", "cpu_piece_size")
_ABSENT: Any = object()


def parse_overrides(arguments: Sequence[str]) -> dict[str, str]:
    """From `key=value ...`, or from MMF's older `key value ...`."""
    if arguments and "=" not in arguments[0] and len(arguments) % 2 == 0:
        arguments = [f"{k}={v}" for k, v in zip(arguments[::2], arguments[1::2], strict=True)]
    overrides = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals:
            raise InputError(f"{argument} is not key=value. Quote a value that has spaces.")
        overrides["datasets" if key == "dataset" else key] = value
    return overrides


def find_yaml(name: str, beside: Path) -> Path:
    """A file of the user's if there is one, and otherwise a shipped one or one of MMF's."""
    places = [beside / Path(name).expanduser(), shipped(name), Path(get_mmf_root(), name)]
    if path := next((path for path in places if path.is_file()), None):
        return path.resolve()
    known = sorted(path.relative_to(shipped("")) for path in shipped("projects").rglob("*.yaml"))
    raise InputError(f"{places[0]} is not a file. Shipped: {', '.join(map(str, known))}.")


def load_yaml(path: Path, parents: tuple[Path, ...] = (), users: bool = True) -> DictConfig:
    """The file merged over its `includes`. Without the `users`' files, only shipped and stored."""
    if path in parents:
        raise InputError(f"{path} includes itself. Remove it from the includes of {parents[-1]}.")
    check_document(path)
    try:
        own = OmegaConf.load(path)
        if not isinstance(own, DictConfig):
            raise InputError(f"{path} must hold `key: value` settings, not a list.")
        names = own.pop("includes", None) or []
        names = [names] if isinstance(names, str) else names
        bases = [load_yaml(find_yaml(n, path.parent), (*parents, path), users) for n in names]
        is_ours = any(path.is_relative_to(shipped(name)) for name in ("configs", "projects"))
        counts = users or is_ours or "config_version" in own
        return cast(DictConfig, OmegaConf.merge({}, *bases, own if counts else {}))
    except (yaml.YAMLError, UnicodeDecodeError, OmegaConfBaseException, OSError) as error:
        raise InputError(f"{path} is not a valid UTF-8 YAML file: {error}") from None


class Experiment(Configuration):
    """MMF's configuration, but overrides are YAML and a misspelt key or wrong type is an error."""

    def __init__(self, args: Namespace, settings: DictConfig, overrides: Mapping[str, str]) -> None:
        self._settings, self._overrides = settings, overrides
        self._json_override = args.config_override
        named = [
            f"{k}={overrides[k]}" for k in ("model", "datasets", "env.user_dir") if k in overrides
        ]
        super().__init__(Namespace(**{**vars(args), "opts": named, "config_override": None}))

    def _build_user_config(self, opts: DictConfig) -> DictConfig:
        """The whole experiment, so that MMF has nothing left to merge."""
        known = OmegaConf.merge(
            self._default_config,
            OmegaConf.load(shipped("configs/defaults.yaml")),
            self._build_model_config(opts),
            self._build_dataset_config(opts),
        )
        given = OmegaConf.merge(self._settings, self._build_demjson_config(self._json_override))
        for key, value in leaves(cast(Any, OmegaConf.to_container(given))):
            if not _is_for_another(key, [opts.model, opts.datasets]) and not key.startswith(
                version.current.OTHERS_KEYS
            ):
                _check(known, key, value, self._overrides["config"])
        config = cast(DictConfig, OmegaConf.merge(known, given))
        self._override(config)
        usual = OmegaConf.merge(known, load_yaml(Path(self._overrides["config"]), users=False))
        before, after = (
            dict(leaves(cast(Any, OmegaConf.to_container(c)))) for c in (usual, config)
        )
        self.changed = [key for key, value in after.items() if value != before.get(key)]
        if config.learning_rate is not None:  # MMF would pass over 0
            config.optimizer.params.lr = config.learning_rate
        if (
            config.training.device == "cuda" and not torch.cuda.is_available()
        ):  # MMF would only warn
            raise InputError("training.device=cuda, but there is no GPU. Set training.device=auto.")
        version.current.adapt(config)
        return config

    def _override(self, config: DictConfig) -> None:
        for key, text in self._overrides.items():
            in_use = [self._overrides["model"], self._overrides["datasets"]]
            if _is_for_another(key, in_use):
                raise InputError(
                    f"{key} would do nothing in a run of {' on '.join(in_use)}. Remove it."
                )
            try:
                value = _parse(key, text, _raw(config, key))
                _check(config, key, value, "The command line")
                OmegaConf.update(config, key, value)
            except (yaml.YAMLError, OmegaConfBaseException, TypeError, IndexError) as error:
                reason = str(error).splitlines()[0]
                raise InputError(f"Cannot set {key}={text}: {reason}. Check the value.") from None
        if "optimizer.params.lr" in self._overrides and "learning_rate" not in self._overrides:
            config.learning_rate = None  # the shorthand in a file would win


def _is_for_another(key: str, in_use: list[str]) -> bool:
    """Whether the key belongs to a registered model or data set that this run does not use."""
    section, name, *_ = [*key.split("."), ""]
    find = {"model_config": registry.get_model_class, "dataset_config": registry.get_builder_class}
    return section in find and name not in in_use and find[section](name) is not None


def _raw(config: Any, key: str) -> Any:
    return OmegaConf.select(config, key, default=_ABSENT, throw_on_resolution_failure=False)


def _parse(key: str, text: str, current: Any) -> Any:
    if text in ("null", "None"):
        return None
    if key.endswith("_words"):
        return yaml.load(text, yaml.BaseLoader)  # "no" and "1.50" stay text
    if isinstance(current, str):
        return text  # a folder called 2024 stays text
    return cast(Any, OmegaConf.to_container(OmegaConf.from_dotlist([f"value={text}"])))["value"]


def leaves(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _check(known: Any, key: str, value: Any, origin: str) -> None:
    if isinstance(value, Mapping):
        for inner, leaf in leaves(value, f"{key}."):
            _check(known, inner, leaf, origin)
    current, parts = _raw(known, key), key.split(".")
    if current is _ABSENT:
        parents = (".".join(parts[:end]) for end in range(1, len(parts)))
        is_open = any(_raw(known, name) is None for name in parents)
        if "processors" in parts:
            is_open = parts[parts.index("processors") + 2 :] in ([], ["type"], ["params"])
        if is_open or _OPEN_SECTIONS & {*parts[:-1]}:
            return
        names = [name for name, _ in leaves(cast(Any, OmegaConf.to_container(known)))]
        nearest = get_close_matches(key, names, n=1, cutoff=0)[0]
        raise InputError(f"{origin} sets {key}, which is not a setting. The nearest is {nearest}.")
    if isinstance(value, str) and "${" in value:
        return
    kinds = {
        "true or false": (bool,),
        "a number": (int, float),
        "a list": (list, ListConfig),
        "settings, as in {key: value}": (dict, DictConfig),
        "one value": (str, int, float, bool),
    }
    is_section, is_folder = isinstance(current, DictConfig), key.endswith("_dir")
    if value is None and (key.endswith(_MAY_BE_NULL) if is_section else type(current) is str):
        if is_folder and current:
            raise InputError(f"{origin} sets {key} to null. Give a folder.")
        return
    if key in ("datasets", "training.seed") or key.endswith(_CHECKED_LATER):
        return
    for wanted, types in kinds.items():
        fits = type(value) in types or (wanted == "a list" and isinstance(value, str))
        if current is not None and type(current) in types:
            if not fits:
                raise InputError(f"{origin} sets {key} to {value!r}. Give {wanted}.")
            return
