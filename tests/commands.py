"""Runs the commands: in this process, which saves MMF's start-up, or as installed scripts."""

import json
import logging
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from mmf.common.registry import registry

from mmf_textcap.compat.version import current
from mmf_textcap.plugin import launcher

MODELS = ["anchor_captioner", "l_m4c", "l_cnmt"]
TORCHRUN = ["torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "-m"]
FEW_SCENES = "dataset_config.ocr_captions.scenes={train: 40, val: 7, test: 5}"


@contextmanager
def fresh_mmf():
    """Undo what a run leaves in the process."""
    try:
        yield
    finally:
        registry.mapping["state"].clear()
        torch.autograd.set_detect_anomaly(False)
        logging.captureWarnings(False)
        for name in (current.LOGGER, "py.warnings"):
            for handler in list(logging.getLogger(name).handlers):
                logging.getLogger(name).removeHandler(handler)
                handler.close()


def run(*settings):
    with fresh_mmf():
        launcher.run([str(setting) for setting in settings])


def predict(*settings):
    """The EvalAI entries."""
    with fresh_mmf():
        launcher.predict([*map(str, settings), "env.report_dir=reports"])
    (path,) = Path("reports").iterdir()
    entries = json.loads(path.read_text())
    path.unlink()
    return entries


def refusal(command, *arguments):
    """The message of a command that must end with an error."""
    with pytest.raises(SystemExit) as stop:
        command(*arguments)
    assert str(stop.value.code).startswith("error: ")
    return stop.value.code


def script(name, *arguments, status=0):
    command = [Path(sys.executable).with_name(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def quick(model, *settings):
    """The demo, cut to three updates on a few scenes."""
    short = ["training.max_updates=3", "training.batch_size=4", "env.save_dir=run"]
    return [f"config=projects/{model}/demo.yaml", FEW_SCENES, *short, *settings]


def weights(path):
    return torch.load(path)["model"]


def files(folder):
    """The contents of all but the logs."""
    kept = (p for p in Path(folder).rglob("*") if p.is_file() and p.suffix != ".log")
    return {path: path.read_bytes() for path in kept}


def curves(folder):
    return [json.loads(line) for line in Path(folder, "metrics.jsonl").read_text().splitlines()]


def assert_same_weights(path, other, tolerance=0):
    found, expected = weights(path), weights(other)
    del found["_extra_state"], expected["_extra_state"]
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=0)
