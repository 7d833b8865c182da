"""Selects rows of a network's state: dataclasses and lists of (R, ...) tensors."""

from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from torch import Tensor

from mmf_textcap.layers.packing import Grouping

State = TypeVar("State")


@dataclass(frozen=True)
class PerImage:
    """A part of a state that is held once for each image, however many captions read it."""

    image: Tensor  # (R,) the image that each caption reads
    mask: Tensor  # (B, positions) bool. This and all further tensors have a row for each image

    @cached_property
    def groups(self) -> Grouping:
        return Grouping(self.image, len(self.mask))


def select_rows(state: State, rows: Tensor) -> State:
    """A row may be taken several times. A part with a `select_rows` of its own is asked to."""
    return _select(state, rows, rows.tolist() == list(range(len(rows))))


def _select(part: Any, rows: Tensor, are_the_first: bool) -> Any:
    if isinstance(part, PerImage):
        return part if are_the_first and len(rows) == len(part.image) else _read_by(part, rows)
    if hasattr(part, "select_rows"):
        return part.select_rows(rows)
    if isinstance(part, list):
        return [_select(item, rows, are_the_first) for item in part]
    if is_dataclass(part) and not isinstance(part, type):
        members = {member.name: getattr(part, member.name) for member in fields(part)}
        return replace(part, **{k: _select(v, rows, are_the_first) for k, v in members.items()})
    if are_the_first:
        return part if len(part) == len(rows) else part[: len(rows)]
    return part.index_select(0, rows)


def _read_by(part: PerImage, rows: Tensor) -> PerImage:
    """Images that no caption reads are dropped once they are half of all."""
    in_use, renumbered = part.image[rows].unique(return_inverse=True)
    if 2 * len(in_use) > len(part.mask):
        return replace(part, image=part.image[rows])
    names = [member.name for member in fields(part) if member.name != "image"]
    return replace(
        part, image=renumbered, **{n: select_rows(getattr(part, n), in_use) for n in names}
    )
