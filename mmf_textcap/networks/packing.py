"""Moves between padded and packed tensors, so that linear layers never see padding."""

import torch
from torch import Tensor

MASKED = -10_000.0  # added to the scores of padding: exp() of it is 0, and float16 holds it


class Packing:
    def __init__(self, mask: Tensor) -> None:
        self.mask = mask  # (B, S) bool
        self._rows = mask.flatten().nonzero().squeeze(1)
        self._is_full = len(self._rows) == mask.numel()

    def pack(self, padded: Tensor) -> Tensor:
        """(B, S, ...) -> (sum S, ...)"""
        rows = padded.flatten(0, 1)
        return rows if self._is_full else rows.index_select(0, self._rows)

    def pad(self, packed: Tensor) -> Tensor:
        """(sum S, ...) -> (B, S, ...), with zeros for padding."""
        if not self._is_full:
            zeros = packed.new_zeros(self.mask.numel(), *packed.shape[1:])
            packed = zeros.index_copy_(0, self._rows, packed)
        return packed.view(*self.mask.shape, *packed.shape[1:])


def padding_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    return (~mask).to(dtype) * MASKED
