"""Drops finished captions from a network's state, whatever that holds."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import torch
from torch import Tensor


def surviving_rows(alive: Tensor) -> Tensor:
    """The rows to keep of (B,) bool, ordered so that few move: the last fill the gaps."""
    count = int(alive.sum())
    rows = torch.arange(count, device=alive.device)
    rows[~alive[:count]] = count + alive[count:].nonzero().squeeze(1)
    return rows


def keep_rows(state: Any, rows: Tensor) -> Any:
    """`state`, dataclasses and lists of (B, ...) tensors, cut down to `surviving_rows`.

    Key and value caches are most of it and belong to the state alone, so they are overwritten
    in place. Smaller tensors may be the caller's, and are copied.
    """
    gaps = (rows >= len(rows)).nonzero().squeeze(1)

    def keep(part: Any) -> Any:
        if isinstance(part, list):
            return [keep(item) for item in part]
        if is_dataclass(part) and not isinstance(part, type):
            return replace(part, **{f.name: keep(getattr(part, f.name)) for f in fields(part)})
        if part.dim() < 5:
            return part[rows]
        part[gaps] = part[rows[gaps]]
        return part[: len(rows)]

    return keep(state)
