"""Dropout that is cheap on a CPU."""

import torch
from torch import Tensor, nn

_LEVELS = 2**16  # of one draw


class Dropout(nn.Dropout):
    """On a CPU torch draws a double for each entry, and keeps a float mask for the gradient.

    This cuts each 64-bit draw into four, and keeps a byte for each entry.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
        is_kept = draws >= int(self.p * _LEVELS) - _LEVELS // 2
        return (x * is_kept.view(torch.uint8)).mul_(1 / (1 - self.p))
