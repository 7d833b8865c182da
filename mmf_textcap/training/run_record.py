"""What a run folder says about itself: `run.json`, `config.yaml` and `vocabulary.txt`."""

import hashlib
import json
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mmf_textcap import __version__
from mmf_textcap.errors import InputError
from mmf_textcap.files import new_file

RUN_FORMAT_VERSION = 2


def check_nothing_replaced(folder: Path) -> None:
    """Refuse to start a run where it would replace a file that no run of ours wrote."""
    written = _summary(folder).get("sha256", {})
    for path in map(
        folder.joinpath, ("run.json", "metrics.jsonl", "config.yaml", "vocabulary.txt")
    ):
        is_ours = written and path.name in ("run.json", "metrics.jsonl")
        if path.exists() and not (is_ours or _digest(path.read_bytes()) in written):
            raise InputError(f"The run would replace {path}. Set env.save_dir to a new folder.")


def describe_run(
    folder: Path,
    weights: Mapping[str, Any],
    config: str,
    mmf_version: str,
    validation: Mapping[str, Any],
) -> None:
    """From the `weights`' description. `run.json` comes first, and vouches for the other two."""
    texts = {"config.yaml": config, "vocabulary.txt": "\n".join(weights["vocabulary"]) + "\n"}
    versions = {"mmf_textcap": __version__, "mmf": mmf_version, "python": platform.python_version()}
    digests = [_digest(text.encode()) for text in texts.values()]
    summary = {
        "format_version": RUN_FORMAT_VERSION,
        "checkpoint_format_version": weights["format_version"],
        "model": weights["model"],
        "extractor": weights["inputs"]["extractor"],
        "word_vectors": weights["inputs"]["word_vectors"] or None,
        "validation": validation,
        "versions": versions | {name: version(name) for name in ("torch", "transformers", "numpy")},
        "sha256": sorted({*digests, *_summary(folder).get("sha256", [])}),
    }
    for name, text in {"run.json": json.dumps(summary, indent=2), **texts}.items():
        with new_file(folder / name) as scratch:
            scratch.write_bytes(text.encode())


def _summary(folder: Path) -> dict[str, Any]:
    """The folder's `run.json`, if it is ours."""
    try:
        summary = json.loads((folder / "run.json").read_bytes())
        return summary if "mmf_textcap" in summary["versions"] else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
