"""Finds the shipped `configs/` and `projects/` files."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def shipped(relative: str) -> Path:
    """The absolute path of a shipped file: inside an installed package, beside a checkout's."""
    root = PACKAGE if (PACKAGE / "configs").is_dir() else PACKAGE.parent
    return root / relative
