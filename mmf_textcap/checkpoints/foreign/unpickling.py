"""Reads other people's checkpoints, whose Python objects become inert data instead of running."""

import io
import pickletools
import tarfile
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import torch
import yaml
from torch import Tensor

from mmf_textcap.errors import InputError
from mmf_textcap.files import MAX_DOCUMENT_BYTES, check_document

_WEIGHTS, _SETTINGS = (".ckpt", ".pth", ".pt"), (".yaml", ".yml")
_TORCH_READS = ("torch.", "collections.OrderedDict", "_codecs.encode")
_OLD_FORMAT_PICKLES = 4  # three headers, then the content


@dataclass(frozen=True)
class Foreign:
    weights: dict[str, Tensor]
    config: Any  # read it with `setting`; None if the checkpoint came without


class _AsDictionary:
    """Stands in for a class or function. Its items and attributes land in a plain dictionary."""

    def __new__(cls, *_: Any) -> Any:
        return OrderedDict()


class _AsNothing:
    """Stands in for NumPy's types, whose state is no dictionary."""

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass


def read_foreign(path: Path) -> Foreign:
    """A checkpoint file, or a folder or `.tar.gz` of MMF's zoo, which holds one."""
    try:
        source, config_text = _open(path)
        with source:
            content = _load(source)
        weights = content.get("model", content)
        tensors = {key.removeprefix("module."): value for key, value in weights.items()}
        config = yaml.safe_load(config_text) if config_text else content.get("config")
    except InputError:
        raise
    except Exception:  # a damaged pickle can raise anything
        raise InputError(
            f"{path} is cut short, is not a checkpoint, or asks to run code, which is never done. "
            "Get it again."
        ) from None
    if "_extra_state" in tensors:
        raise InputError(f"{path} is already ours. Use it as checkpoint.resume_file.")
    if not all(isinstance(value, Tensor) for value in tensors.values()):
        raise InputError(f"{path} holds no model. Give a .ckpt or .pth file of MMF or CNMT.")
    return Foreign(tensors, config)


def setting(node: Any, *keys: str | int) -> Any:
    """The value under `keys`, or None. `node` is plain data, or omegaconf's as `_load` left it."""
    attributes = vars(node) if isinstance(node, OrderedDict) else {}
    node = attributes.get("_content", attributes.get("_val", node))
    if not keys:
        return node
    children = dict(enumerate(node)) if isinstance(node, list) else node
    return setting(children.get(keys[0]), *keys[1:]) if isinstance(children, Mapping) else None


def _open(path: Path) -> tuple[IO[bytes], bytes | None]:
    """The weights, and the YAML that the zoo keeps beside them."""
    if path.is_dir():
        weights, settings = _choose(path, [file.name for file in path.iterdir()])
        check_document(path / weights)
        return (path / weights).open("rb"), (path / settings).read_bytes() if settings else None
    check_document(path)
    if not path.name.lower().endswith((".tar.gz", ".tgz", ".tar")):
        return path.open("rb"), None
    with tarfile.open(path) as archive:
        files = {m.name: m for m in archive if m.isfile() and m.size <= MAX_DOCUMENT_BYTES}
        members = [name and archive.extractfile(files[name]) for name in _choose(path, [*files])]
        content, config = (member.read() if member else b"" for member in members)
    return io.BytesIO(content), config


def _choose(origin: Path, names: list[str]) -> tuple[str, str | None]:
    visible = [name for name in names if not Path(name).name.startswith(".")]
    weights, settings = ([n for n in visible if n.endswith(e)] for e in (_WEIGHTS, _SETTINGS))
    if len(weights) != 1:
        raise InputError(f"{origin} holds {len(weights)} checkpoints. Name one file of weights.")
    return weights[0], settings[0] if len(settings) == 1 else None


def _load(source: IO[bytes]) -> Any:
    """By torch's restricted loader, which is given a stand-in for each object that it lacks."""
    if zipfile.is_zipfile(source):
        archive = zipfile.ZipFile(source)
        pickles = [archive.open(n) for n in archive.namelist() if n.endswith("/data.pkl")]
    else:
        source.seek(0)
        pickles = [source] * _OLD_FORMAT_PICKLES
    names = {"builtins.int", "builtins.str"}  # Python 2's long and unicode
    for pickle in pickles:
        found = (str(arg) for op, arg, _ in pickletools.genops(pickle) if op.name == "GLOBAL")
        names |= {name.replace(" ", ".").replace("__builtin__", "builtins") for name in found}
    stand_ins: list[Any] = [
        (_AsNothing if name.startswith("numpy.") else _AsDictionary, name)
        for name in names
        if not name.startswith(_TORCH_READS)
    ]
    source.seek(0)
    with torch.serialization.safe_globals(stand_ins):
        return torch.load(source, map_location="cpu", weights_only=True)
