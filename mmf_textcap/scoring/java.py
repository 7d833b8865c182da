"""METEOR and SPICE, by pycocoevalcap's Java programs.

They run under a process of their own, which ends at a time limit and takes Java along:
pycocoevalcap itself waits for ever when Java dies.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from mmf_textcap.errors import InputError
from mmf_textcap.scoring.result import Score

_WORKER = Path(__file__).with_name("java_worker.py")


class JavaScoreError(InputError):
    """One of the Java scores cannot be had. Other scores can."""


def java_score(
    metric: str, captions: Sequence[str], references: Sequence[Sequence[str]], seconds: float
) -> Score:
    """`meteor` or `spice` of tokenised captions."""
    name = metric.upper()
    if not find_spec("pycocoevalcap"):
        raise JavaScoreError(f'{name} needs an extra. In the clone, run: pip install ".[java]"')
    if not shutil.which("java"):
        raise JavaScoreError(f"{name} needs Java. Install it, and put `java` on the PATH.")

    command, pipe = [sys.executable, "-P", str(_WORKER), metric], subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    ) as worker:
        try:
            answer, log = worker.communicate(json.dumps([captions, references]).encode(), seconds)
        except subprocess.TimeoutExpired:
            raise JavaScoreError(
                f"{name} did not finish within {seconds:g} seconds. Raise its time limit."
            ) from None
        finally:
            _end(worker)
    if worker.returncode:
        lines = log.decode(errors="replace").splitlines()
        reasons = [line for line in lines if line and not line[0].isspace()]  # no stack frames
        raise JavaScoreError(f"{name} failed. {' '.join(reasons[-4:])}")

    value, per_image = json.loads(answer)
    if metric == "spice":
        return Score.mean(per_image)
    return Score(100 * value, 100 * np.array(per_image))  # not the mean of its images


def _end(worker: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(worker.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError):
            os.killpg(worker.pid, signal.SIGKILL)
