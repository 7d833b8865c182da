"""`current` is `release` or `main_branch`, so that the rest of the package knows no version."""

from typing import Any

from mmf_textcap.compat import import_mmf

current: Any = import_mmf()
