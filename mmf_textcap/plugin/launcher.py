"""`mmf_run` and `mmf_predict`: check the request, then hand it to MMF."""

import os
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from mmf.utils.env import setup_imports
from mmf.utils.flags import flags
from mmf_cli import run as mmf_cli
from omegaconf import DictConfig, OmegaConf

from mmf_textcap.data.download.missing import DEMO_COMMAND
from mmf_textcap.errors import InputError, exit_on_input_error
from mmf_textcap.plugin.checks import check_processes, check_settings
from mmf_textcap.plugin.experiment import Experiment, find_yaml, load_yaml, parse_overrides
from mmf_textcap.plugin.idle_settings import refuse_idle
from mmf_textcap.plugin.job import place_process, run_job, start_processes
from mmf_textcap.plugin.models import CaptionModel
from mmf_textcap.plugin.starting_point import choose_checkpoint, is_run_record

OWN_MODELS = [model.NAME for model in CaptionModel.__subclasses__()]
OWN_DATASETS = {
    "ocr_captions": "ocr_captions",
    "textcaps_ocr": "textcaps_ocr",
    "textcaps": "textcaps_ocr",  # MMF's name for the same files
    "coco_ocr": "coco_ocr",
}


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
    if overrides.get("model", OWN_MODELS[0]) not in OWN_MODELS and "datasets" in overrides:
        _hand_over(args, {}, predicting)
        return
    settings = _read_experiment(overrides)
    if overrides["model"] not in OWN_MODELS:
        _hand_over(
            args, {key: overrides[key] for key in ("config", "model", "datasets")}, predicting
        )
        return
    if predicting:
        overrides["evaluation.predict"] = "True"
    if overrides["datasets"] not in OWN_DATASETS:
        raise InputError(f"datasets={overrides['datasets']}: use one of {', '.join(OWN_DATASETS)}.")
    overrides = _with_own_name(settings, overrides)
    if predicting and "train" in settings.get("run_type", "train"):
        overrides.setdefault("run_type", "val")

    setup_imports()
    experiment = Experiment(args, settings, overrides)
    config = experiment.get_config()
    check_settings(config, predicting)
    refuse_idle(config, experiment.changed)
    starts_others = place_process(config)
    check_processes(config)
    choose_checkpoint(config, overrides)
    if starts_others:
        start_processes(
            config.distributed.world_size, "predict" if predicting else "run", arguments
        )
    else:
        run_job(experiment, predicting)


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
    own, blocks = OWN_DATASETS[given], settings.get("dataset_config") or {}
    if given != own and given in blocks:
        blocks[own] = OmegaConf.merge(blocks.get(own, {}), blocks.pop(given))
    old, new = f"dataset_config.{given}.", f"dataset_config.{own}."
    return {key.replace(old, new): value for key, value in overrides.items()} | {"datasets": own}


def _read_experiment(overrides: dict[str, str]) -> DictConfig:
    """The YAML's settings. Completes `overrides` with its path, its model and its data set."""
    if overrides.get("model") in OWN_MODELS:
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
