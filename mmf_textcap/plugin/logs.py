"""Sends the package's log messages where MMF's go: the console and `train.log`."""

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

from mmf.common.registry import registry
from mmf.utils.configuration import get_global_config
from omegaconf import DictConfig
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from mmf_textcap import processes
from mmf_textcap.compat.version import current
from mmf_textcap.errors import InputError

_NOT_OF_THE_DATA = ("total_loss", "grad_norm", "lr")


class _ToMmfWriter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if registry.get("writer", no_warning=True):
            current.write_log(record)
        else:
            print(record.getMessage(), file=sys.stderr)


@contextmanager
def run_log(config: DictConfig) -> Iterator[None]:
    """Opens the log files, and leaves a failure in them. The console gets it at the exit."""
    current.open_log(config)
    try:
        yield
    except Exception as error:
        trace: Any = None if isinstance(error, InputError) else sys.exc_info()
        record = logging.LogRecord(current.LOGGER, logging.ERROR, "", 0, error, None, trace)
        for handler in logging.getLogger(current.LOGGER).handlers:
            if getattr(handler, "stream", None) not in (sys.stdout, sys.stderr):
                handler.handle(record)
        raise


def log_scores(split: str, values: Mapping[str, float], place: str = "done", **notes: Any) -> None:
    """A line with MMF's names, such as `val/textcaps_ocr/cider`."""
    line, data = {"progress": place}, get_global_config("datasets")
    for name, value in values.items():
        key = f"{split}/{name}" if name in _NOT_OF_THE_DATA else f"{split}/{data}/{name}"
        line[key] = f"{value:.3g}" if name == "lr" else f"{value:.4f}"
    registry.get("writer").log_progress(line | notes)


@contextmanager
def progress_bar(done: int, total: int) -> Iterator[tqdm]:
    """Shown on a terminal only, below the log's lines."""
    hidden = None if processes.is_main() else True
    with tqdm(desc="train", initial=done, total=total, unit="update", disable=hidden) as bar:
        above = logging_redirect_tqdm([logging.getLogger(current.LOGGER)])
        with nullcontext() if bar.disable else above:
            yield bar


_logger = logging.getLogger("mmf_textcap")
_logger.addHandler(_ToMmfWriter())
_logger.setLevel(logging.INFO)
_logger.propagate = False
