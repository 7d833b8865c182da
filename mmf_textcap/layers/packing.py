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

    def closed_up(self) -> "Packing":
        """Of the same rows, with each image's side by side and as little padding as can be."""
        counts = self.mask.sum(1, keepdim=True)
        return Packing(torch.arange(max(1, int(counts.max())), device=counts.device) < counts)


def padding_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    return (~mask).to(dtype) * MASKED


class Grouping:
    """Lays the captions of each image end to end, so that one product serves all of them."""

    def __init__(self, image: Tensor, images: int) -> None:
        """`image` (R,) numbers each caption's image. G is the most captions that one has."""
        owns = image == torch.arange(images, device=image.device)[:, None]  # (B, R)
        rank = (owns.cumsum(1) * owns).sum(0) - 1
        self._shape = images, int(rank.max()) + 1
        self._slots = image * self._shape[1] + rank
        self._is_in_order = self._slots.tolist() == list(range(images * self._shape[1]))

    def together(self, x: Tensor) -> Tensor:
        """(R, H, T, ...) -> (B, H, G * T, ...)"""
        if not self._is_in_order:
            zeros = x.new_zeros(self._shape[0] * self._shape[1], *x.shape[1:])
            x = zeros.index_copy_(0, self._slots, x)
        return x.unflatten(0, self._shape).transpose(1, 2).flatten(2, 3)

    def apart(self, x: Tensor) -> Tensor:
        """(B, H, G * T, ...) -> (R, H, T, ...)"""
        x = x.unflatten(2, (self._shape[1], -1)).transpose(1, 2).flatten(0, 1)
        return x if self._is_in_order else x.index_select(0, self._slots)
