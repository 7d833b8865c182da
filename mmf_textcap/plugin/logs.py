"""Sends the package's log messages where MMF's go: the console and `train.log`."""

import logging
import sys

from mmf.common.registry import registry


class _ToMmfWriter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if writer := registry.get("writer", no_warning=True):
            writer.write(record.getMessage(), record.levelname.lower())
        else:
            print(record.getMessage(), file=sys.stderr)


_logger = logging.getLogger("mmf_textcap")
_logger.addHandler(_ToMmfWriter())
_logger.setLevel(logging.INFO)
_logger.propagate = False
