"""What a run tells the person who watches it, and what it stores of the experiment."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from mmf_textcap import processes

logger = logging.getLogger(__name__)
_NOT_OF_THE_DATA = ("total_loss", "grad_norm", "lr")


@dataclass(frozen=True)
class Reporter:
    data: str = "data"  # its name in the log
    as_json: bool = False
    console: str | None = None  # the logger that writes to the terminal
    tensorboard: Path | None = None
    config: Mapping[str, Any] = field(default_factory=dict)  # stored in checkpoints, never read
    config_yaml: str | None = None
    versions: Mapping[str, str] = field(default_factory=dict)  # of what launched the run

    def scores(
        self, split: str, values: Mapping[str, float], place: str = "done", **notes: Any
    ) -> None:
        """A line with MMF's names, such as `val/textcaps_ocr/cider`."""
        line: dict[str, Any] = {"progress": place}
        for name, value in values.items():
            key = f"{split}/{name}" if name in _NOT_OF_THE_DATA else f"{split}/{self.data}/{name}"
            line[key] = f"{value:.3g}" if name == "lr" else f"{value:.4f}"
        line |= notes
        text = json.dumps(line) if self.as_json else ", ".join(f"{k}: {v}" for k, v in line.items())
        logger.info("%s", text)

    @contextmanager
    def bar(self, done: int, total: int) -> Iterator[tqdm]:
        """Shown on a terminal only, below the log's lines."""
        hidden = None if processes.is_main() else True
        with tqdm(desc="train", initial=done, total=total, unit="update", disable=hidden) as bar:
            above = logging_redirect_tqdm([logging.getLogger(self.console)])
            with nullcontext() if bar.disable else above:
                yield bar
