"""Models, losses and metrics by name, and the import of a user's own."""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from mmf_textcap.errors import InputError

Part = TypeVar("Part")


class Registry(dict[str, Any]):
    def __init__(self) -> None:
        self._watchers: list[Callable[[str, Any], object]] = []

    def register(self, name: str) -> Callable[[Part], Part]:
        def add(part: Part) -> Part:
            self[name] = part
            for watcher in self._watchers:
                watcher(name, part)
            return part

        return add

    def watch(self, watcher: Callable[[str, Any], object]) -> None:
        """Call it for each entry, now and whenever one is added."""
        self._watchers.append(watcher)
        for name, part in self.items():
            watcher(name, part)


MODELS, LOSSES, METRICS = Registry(), Registry(), Registry()
register_model, register_loss, register_metric = MODELS.register, LOSSES.register, METRICS.register


def import_user_dir(user_dir: str | Path, option: str) -> None:
    """A package's folder, or the name of an installed one. `option` is what named it."""
    folder = Path(user_dir).expanduser().resolve()
    if folder.exists() and str(folder.parent) not in sys.path:
        sys.path.append(str(folder.parent))  # it stays, for data workers that are spawned
    try:
        module = import_module(folder.name)
    except ModuleNotFoundError as error:
        raise InputError(f"Cannot import {option}={user_dir}: {error}. Check it.") from None
    places = [Path(place).resolve() for place in getattr(module, "__path__", [])]
    if folder.exists() and folder not in places:
        raise InputError(f"{option}={user_dir} has the name of another module. Rename the folder.")
