"""`mmf_run` and `mmf_predict`: check the request, then hand it to MMF."""

import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import mmf
from mmf.common.registry import registry
from mmf.utils.flags import flags
from mmf_cli import run as mmf_cli
from omegaconf import DictConfig, OmegaConf

from mmf_textcap.checkpoints.description import check_model, read_weights
from mmf_textcap.compat import RELEASE
from mmf_textcap.data.downloads import DEMO_COMMAND
from mmf_textcap.data.prepared import VOCABULARY
from mmf_textcap.errors import InputError, exit_on_input_error
from mmf_textcap.plugin.experiment import Experiment, find_yaml, load_yaml, parse_overrides
from mmf_textcap.plugin.models import CaptionModel
from mmf_textcap.plugin.settings import positive

OWN_MODELS = [model.NAME for model in CaptionModel.__subclasses__()]
OWN_DATASETS = {name: name for name in ("ocr_captions", "textcaps_ocr")} | {
    "textcaps": "textcaps_ocr"  # MMF's name for the same files
}
_RUN_WORDS = {"train", "val", "test", "inference", "predict"}
_COUNTS = (
    "batch_size",
    "checkpoint_interval",
    "evaluation_interval",
    "log_interval",
    "max_updates",
    "update_frequency",
)


def run(arguments: Sequence[str] | None = None) -> None:
    with exit_on_input_error():
        _launch(flags.get_parser().parse_args(arguments), predicting=False)


def predict(arguments: Sequence[str] | None = None) -> None:
    with exit_on_input_error():
        _launch(flags.get_parser().parse_args(arguments), predicting=True)


def _launch(args: Namespace, predicting: bool) -> None:
    overrides = parse_overrides(args.opts)
    if predicting:
        overrides["evaluation.predict"] = "True"
    if overrides.get("model") in OWN_MODELS:
        overrides.setdefault("config", f"projects/{overrides['model']}/defaults.yaml")
    elif "model" in overrides and "datasets" in overrides:
        return _launch_other(args, overrides, predicting)
    if "config" not in overrides:
        raise InputError(f"Name an experiment, as in: {DEMO_COMMAND}")

    overrides["config"] = str(find_yaml(overrides["config"], Path()))
    settings = load_yaml(Path(overrides["config"]))
    for key in ("model", "datasets"):
        if not isinstance(overrides.setdefault(key, settings.get(key)), str):
            raise InputError(f"{overrides['config']} names no {key}. Add {key}=NAME.")
    if overrides["model"] not in OWN_MODELS:
        return _launch_other(args, overrides, predicting)

    if mmf.__version__ != RELEASE:
        raise InputError(
            f"These experiments run on MMF {RELEASE}, but {mmf.__path__[0]} is {mmf.__version__}. "
            "Uninstall it, or use another environment; the release is bundled."
        )
    if overrides["datasets"] not in OWN_DATASETS:
        raise InputError(f"datasets={overrides['datasets']}: use one of {', '.join(OWN_DATASETS)}.")
    overrides["datasets"] = OWN_DATASETS[overrides["datasets"]]
    if predicting and "train" in settings.get("run_type", "train"):
        overrides.setdefault("run_type", "val")

    experiment = Experiment(args, settings, overrides)
    config = experiment.get_config()
    _check_run(config, predicting)
    _check_checkpoints(config, overrides)
    return mmf_cli.main(experiment, predict=predicting)


def _launch_other(args: Namespace, overrides: dict[str, str], predicting: bool) -> None:
    """Someone else's model: MMF's own launcher, with nothing changed."""
    has_plugins = "env.user_dir" in overrides or "MMF_USER_DIR" in os.environ
    if "config" in overrides and Path(overrides["config"]).is_file():
        has_plugins |= "user_dir" in Path(overrides["config"]).read_text(errors="replace")
    if registry.get_model_class(overrides["model"]) is None and not has_plugins:
        known = ", ".join(sorted(registry.mapping["model_name_mapping"]))
        raise InputError(f"There is no model {overrides['model']}. Known: {known}.")
    flags.get_parser().set_defaults(config_override=args.config_override)
    mmf_cli.run([f"{key}={value}" for key, value in overrides.items()], predict=predicting)


def _check_run(config: DictConfig, predicting: bool) -> None:
    words = set(str(config.run_type).split("_"))
    if not words <= _RUN_WORDS or (predicting and "train" in words):
        choices = "val or test" if predicting else "train, val or test, or several as in train_val"
        raise InputError(f"run_type={config.run_type}: give {choices}.")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 or config.distributed.init_method:
        raise InputError("These models run in one process. Start the command without torchrun.")
    for key in _COUNTS:
        positive(config.training, key, 1, most=10**9)
    config.env.save_dir = str(Path(config.env.save_dir).expanduser())


def _check_checkpoints(config: DictConfig, overrides: dict[str, str]) -> None:
    """Training must not overwrite a run, and anything else needs trained weights."""
    folder, checkpoint = Path(config.env.save_dir), config.checkpoint
    if "train" in config.run_type:
        if not checkpoint.resume and any(folder.glob("*.ckpt")):
            raise InputError(
                f"{folder} already holds a run. Set env.save_dir to a new folder, or continue "
                "the run with checkpoint.resume=true."
            )
        latest = folder / ("best.ckpt" if checkpoint.resume_best else "current.ckpt")
        if checkpoint.resume and latest.exists():
            checkpoint.resume_file, checkpoint.reset = str(latest), dict.fromkeys(checkpoint.reset)
    else:
        if not (checkpoint.resume_file and _asks_for_file(config, overrides)):
            wants_latest = "checkpoint.resume" in overrides and not checkpoint.resume_best
            checkpoint.resume_file = str(folder / f"{'current' if wants_latest else 'best'}.ckpt")
            if not Path(checkpoint.resume_file).exists():
                raise InputError(
                    f"There are no trained weights: {checkpoint.resume_file} does not exist. Set "
                    "env.save_dir to the folder of a training run, or checkpoint.resume_file."
                )
        checkpoint.resume, checkpoint.reset.all = False, True
        _use_vocabulary_of_run(config, overrides)
    if checkpoint.resume_file:
        path = Path(str(checkpoint.resume_file)).expanduser()
        checkpoint.resume_file = str(path)
        check_model(read_weights(path), config.model, str(path))


def _asks_for_file(config: DictConfig, overrides: dict[str, str]) -> bool:
    """In a run's own config.yaml, resume_file is where training began, not what it made."""
    run_record = Path(overrides["config"]).with_name("best.ckpt").exists()
    return "checkpoint.resume_file" in overrides or not run_record


def _use_vocabulary_of_run(config: DictConfig, overrides: dict[str, str]) -> None:
    """Trained weights bring their vocabulary, so that they can caption other prepared data."""
    key = f"dataset_config.{config.datasets}.processors.answer_processor.params.vocab_file"
    path = Path(str(config.checkpoint.resume_file)).with_name(VOCABULARY)
    if key not in overrides and path.is_file():
        OmegaConf.update(config, key, str(path.absolute()))
