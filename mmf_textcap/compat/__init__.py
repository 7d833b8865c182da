"""Finds MMF and makes it run on current libraries. No file of MMF is changed."""

import sys
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

from mmf_textcap.resources import PACKAGE

RELEASE = "1.0.0rc10"
BUNDLE = PACKAGE / "_bundled"


@cache
def import_mmf() -> ModuleType:
    """Import the MMF that the user installed, or else the bundled one. Returns its fixes."""
    if not hasattr(sys.modules.get("mmf"), "__path__"):  # absent, or our stand-in
        root = _installed_root() or BUNDLE
        packages = [_register(name, root) for name in ("mmf", "mmf_cli")]
        import_module(f"{__name__}.imports").prepare(
            is_release=f'"{RELEASE}"' in (root / "mmf" / "version.py").read_text()
        )
        for package in packages:
            assert package.__spec__ and package.__spec__.loader
            package.__spec__.loader.exec_module(package)
    import_module(f"{__name__}.patches").apply()
    name = "release" if sys.modules["mmf"].__version__ == RELEASE else "main_branch"
    (fixes := import_module(f"{__name__}.{name}")).apply()
    return fixes


def _installed_root() -> Path | None:
    """The folder that holds a real `mmf` package, which our one-file stand-in could hide."""
    specs: list[ModuleSpec | None] = [PathFinder.find_spec("mmf", [entry]) for entry in sys.path]
    specs += [finder.find_spec("mmf", None) for finder in sys.meta_path]  # editable installs
    for spec in specs:
        if spec and spec.origin and spec.submodule_search_locations:
            return Path(spec.origin).parent.parent
    return None


def _register(name: str, root: Path) -> ModuleType:
    """Put a package in `sys.modules` without running it, so that fixes can come first."""
    spec = PathFinder.find_spec(name, [str(root)])
    if spec is None:
        raise ImportError(f"{root} has no {name}. Install mmf_textcap with pip, which bundles it.")
    sys.modules[name] = module_from_spec(spec)
    return sys.modules[name]
