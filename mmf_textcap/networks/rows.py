"""Selects rows of a network's state: dataclasses and lists of (B, ...) tensors."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from torch import Tensor

from mmf_textcap.networks.transformer import Prefix

State = TypeVar("State")


def select_rows(state: State, rows: Tensor) -> State:
    """A row may be taken several times. Its copies then share one `Prefix`."""
    return _select(state, rows, rows.tolist() == list(range(len(rows))))


def _select(part: Any, rows: Tensor, are_the_first: bool) -> Any:
    if isinstance(part, Prefix):
        return part.read_by(rows)
    if isinstance(part, list):
        return [_select(item, rows, are_the_first) for item in part]
    if is_dataclass(part) and not isinstance(part, type):
        members = {member.name: getattr(part, member.name) for member in fields(part)}
        return replace(part, **{k: _select(v, rows, are_the_first) for k, v in members.items()})
    if are_the_first:
        return part if len(part) == len(rows) else part[: len(rows)]
    return part.index_select(0, rows)
