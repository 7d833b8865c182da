"""Matrices as 8-bit integers with a scale for each row, and their product."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

_LARGEST = 127
_THINNEST = 32


class Rounded(NamedTuple):
    values: Tensor  # (rows, columns) int8
    scales: Tensor  # (rows, 1)

    def restored(self) -> Tensor:
        """Rounding this again gives the same integers."""
        return self.values * self.scales


def rounded(matrix: Tensor) -> Rounded:
    largest = torch.maximum(matrix.amax(1, keepdim=True), -matrix.amin(1, keepdim=True))
    scales = largest.clamp(min=1e-20) / _LARGEST
    return Rounded((matrix / scales).round_().to(torch.int8), scales)


def suits(weight: Tensor) -> bool:
    """Thin matrices, such as those that read a box, take no room and would suffer most."""
    return weight.is_floating_point() and weight.dim() == 2 and min(weight.shape) >= _THINNEST


@cache
def is_fast() -> bool:
    """Without VNNI, floats are faster. The operators are private to torch, so they are tried."""
    values = torch.full((_THINNEST, 2 * _THINNEST), _LARGEST, dtype=torch.int8)  # some overflow
    try:
        is_exact = (torch._int_mm(values, values.T) == values.size(1) * _LARGEST**2).all()
        return bool(is_exact) and torch.backends.mkldnn.is_available() and _has_vnni()
    except (AttributeError, RuntimeError, TypeError):
        return False


def _has_vnni() -> bool:
    return torch.cpu._is_vnni_supported()


def product(x: Tensor, weight: Rounded, bias: Tensor) -> Tensor:
    """`F.linear`. Each row of `x` is rounded alone, so that its batch cannot change a caption."""
    inputs = rounded(x.flatten(0, -2))
    sums = torch._int_mm(inputs.values, weight.values.T).float().mul_(inputs.scales)
    return torch.addcmul(bias, sums, weight.scales.T, out=sums).unflatten(0, x.shape[:-1])
