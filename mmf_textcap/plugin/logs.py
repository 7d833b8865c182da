"""Sends the package's log messages where MMF's go: the console and `train.log`."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import mmf
from mmf.common.registry import registry
from omegaconf import DictConfig, OmegaConf

from mmf_textcap.compat.version import current
from mmf_textcap.errors import InputError
from mmf_textcap.plugin.experiment import Experiment
from mmf_textcap.training.reporting import Reporter
from mmf_textcap.training.run_record import started_from
from mmf_textcap.training.start import Start

_early: list[logging.LogRecord] = []  # what was said before the log files were open


class _ToMmfWriter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if registry.get("writer", no_warning=True):
            current.write_log(record)
        else:
            print(record.getMessage(), file=sys.stderr)
            _early.append(record)


@contextmanager
def run_log(config: DictConfig) -> Iterator[None]:
    """Opens the log files, and leaves a failure in them. The console gets it at the exit."""
    current.open_log(config)
    while _early:
        _to_files(_early.pop(0))
    try:
        yield
    except Exception as error:
        trace: Any = None if isinstance(error, InputError) else sys.exc_info()
        _to_files(logging.LogRecord(current.LOGGER, logging.ERROR, "", 0, error, None, trace))
        raise


def _to_files(record: logging.LogRecord) -> None:
    for handler in logging.getLogger(current.LOGGER).handlers:
        if getattr(handler, "stream", None) not in (sys.stdout, sys.stderr):
            handler.handle(record)


def reporter_of(experiment: Experiment, start: Start) -> Reporter:
    """Interpolations stay in `config.yaml`, so that the cache is found on another machine too."""
    config, sections = experiment.config, experiment.sections
    folder = Path(config.env.save_dir)
    origin = started_from(folder) if start.resumes else start.weights
    stored = OmegaConf.merge(config, {"checkpoint": {"resume_file": origin and str(origin)}})
    board = Path(sections.env.tensorboard_logdir or folder / "tensorboard")
    return Reporter(
        data=config.datasets,
        as_json=sections.training.log_format == "json",
        console=current.LOGGER,
        tensorboard=board if sections.training.tensorboard else None,
        config=cast(Any, OmegaConf.to_container(config, resolve=True)),
        config_yaml=OmegaConf.to_yaml(stored),
        versions={"mmf": mmf.__version__},
    )


_logger = logging.getLogger("mmf_textcap")
_logger.addHandler(_ToMmfWriter())
_logger.setLevel(logging.INFO)
_logger.propagate = False
