"""Image captioning that reads text, as a plugin for MMF.

Importing this package is cheap: torch and MMF load when one of its names is first used.
"""

import sys
from importlib import import_module
from typing import Any

__version__ = "0.4.0"
__all__ = [
    "Captioner",
    "CopyCaptionProcessor",
    "DistilBertTextProcessor",
    "FastTextOCRProcessor",
    "GloVeOCRProcessor",
    "OCRConfidenceProcessor",
    "PhocOCRProcessor",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        module = "captioner" if name == "Captioner" else "plugin.processors"
        return getattr(import_module(f"mmf_textcap.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if "mmf.common.registry" in sys.modules:  # a running MMF imports us: env.user_dir=mmf_textcap
    import_module("mmf_textcap.plugin")
