"""Finds the real sample data, which is other people's and so not in this repository."""

import os
from pathlib import Path

_BESIDE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared" / "data"
FOLDER = Path(os.environ.get("TEXTCAP_TEST_DATA", _BESIDE_CHECKOUT)).absolute()
MISSING = f"{FOLDER} does not exist. Set TEXTCAP_TEST_DATA; docs/development.md lists the files."


def shared_data() -> Path:
    if not FOLDER.is_dir():
        raise SystemExit(MISSING)
    return FOLDER
