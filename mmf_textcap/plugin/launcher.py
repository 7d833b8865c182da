"""`mmf_run` and `mmf_predict`: check the request, then hand it to MMF."""

import os
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from mmf.utils.env import setup_imports
from mmf.utils.flags import flags
from mmf_cli import run as mmf_cli
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mmf_textcap import processes
from mmf_textcap.data.download.missing import DEMO_COMMAND
from mmf_textcap.errors import InputError, exit_on_input_error
from mmf_textcap.plugin.configuration import (
    CheckedConfiguration,
    find_yaml,
    load_yaml,
    parse_overrides,
)
from mmf_textcap.plugin.experiment import SOURCES, parse_experiment
from mmf_textcap.plugin.idle_settings import refuse_idle
from mmf_textcap.plugin.job import place_process, run_job
from mmf_textcap.plugin.starting_point import choose_start, is_run_record
from mmf_textcap.registry import MODELS, import_user_dir

_ALIASES = {"textcaps": "textcaps_ocr"}  # MMF's name for the same files


def run(arguments: Sequence[str] | None = None) -> None:
    _command(arguments, predicting=False)


def predict(arguments: Sequence[str] | None = None) -> None:
    _command(arguments, predicting=True)


def _command(arguments: Sequence[str] | None, predicting: bool) -> None:
    with exit_on_input_error():
        try:
            _launch(list(sys.argv[1:] if arguments is None else arguments), predicting)
        except InputError:
            if int(os.environ.get("RANK", 0)):
                time.sleep(5)  # if the first process fails alike, torchrun ends this one unheard
            raise


def _launch(arguments: list[str], predicting: bool) -> None:
    args = flags.get_parser().parse_args(arguments)
    overrides = parse_overrides(args.opts)
    _import_own_code(overrides)
    if "datasets" in overrides and overrides.get("model") not in (None, *MODELS):
        return _hand_over(args, {}, predicting)
    settings = _read_experiment(overrides)
    if overrides["model"] not in MODELS:
        named = {key: overrides[key] for key in ("config", "model", "datasets")}
        return _hand_over(args, named, predicting)
    overrides = _with_own_name(settings, overrides)
    if predicting:
        overrides["evaluation.predict"] = "True"
        if "train" in str(settings.get("run_type", "train")):
            overrides.setdefault("run_type", "val")
        if "train" in overrides.get("run_type", ""):
            raise InputError(f"run_type={overrides['run_type']}: give val or test.")

    setup_imports()
    configuration = CheckedConfiguration(args, settings, overrides)
    experiment = parse_experiment(config := configuration.get_config())
    refuse_idle(experiment, configuration.changed)
    if place_process(config):
        choose_start(config, experiment.sections, overrides)  # to refuse once, not in each process
        module = "mmf_textcap.predict" if predicting else "mmf_textcap.run"
        return processes.start(config.distributed.world_size, module, arguments)
    return run_job(configuration, experiment, overrides, predicting)


def _import_own_code(overrides: dict[str, str]) -> None:
    """First, since it may register the model. A folder is also looked for beside the YAML."""
    name, beside = os.environ.get("MMF_USER_DIR"), Path()
    with suppress(InputError, KeyError, OmegaConfBaseException):  # reported when it is read
        path = find_yaml(overrides["config"], Path())
        name, beside = OmegaConf.select(load_yaml(path), "env.user_dir") or name, path.parent
    if name := overrides.get("env.user_dir", name):
        found = [place for place in (Path(name).expanduser(), beside / name) if place.is_dir()]
        overrides["env.user_dir"] = str(found[0].resolve()) if found else name
        import_user_dir(overrides["env.user_dir"], "env.user_dir")


def _hand_over(args: Namespace, named: dict[str, str], predicting: bool) -> None:
    """Someone else's model goes to MMF's own launcher, with what MMF wants `named` on the line."""
    added = named | {"evaluation.predict": "true"} if predicting else named
    in_pairs = "=" not in args.opts[0]
    more = chain(*added.items()) if in_pairs else map("=".join, added.items())
    options = ["--config_override", args.config_override] if args.config_override else []
    sys.argv[1:] = [*options, *args.opts, *more]
    mmf_cli.run(predict=predicting)


def _with_own_name(settings: DictConfig, overrides: dict[str, str]) -> dict[str, str]:
    """Settings under MMF's name for a data set move to ours."""
    given = overrides["datasets"]
    own, blocks = _ALIASES.get(given, given), settings.get("dataset_config") or {}
    if own not in SOURCES:
        raise InputError(f"datasets={given}: use one of {', '.join(SOURCES)}.")
    if given != own and given in blocks:
        blocks[own] = OmegaConf.merge(blocks.get(own, {}), blocks.pop(given))
    old, new = f"dataset_config.{given}.", f"dataset_config.{own}."
    return {key.replace(old, new): value for key, value in overrides.items()} | {"datasets": own}


def _read_experiment(overrides: dict[str, str]) -> DictConfig:
    """The YAML's settings. Completes `overrides` with its path, its model and its data set."""
    if overrides.get("model") in MODELS:
        overrides.setdefault("config", f"projects/{overrides['model']}/defaults.yaml")
    if "config" in overrides:
        overrides["config"] = str(find_yaml(overrides["config"], Path()))
    if "config" not in overrides:
        raise InputError(f"Name an experiment, as in: {DEMO_COMMAND}")
    settings = load_yaml(Path(overrides["config"]))
    if is_run_record(Path(overrides["config"])):  # how it was started then says nothing of now
        for key in ("distributed", "device_id"):
            settings.pop(key, None)
        settings.get("training", {}).pop("find_unused_parameters", None)
    for key in ("model", "datasets"):
        if not isinstance(overrides.setdefault(key, settings.get(key)), str):
            raise InputError(f"{overrides['config']} names no {key}. Add {key}=NAME.")
    return settings
