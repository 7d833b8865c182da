"""A linear layer that takes the faster of torch's two CPU libraries when decoding."""

import torch
from torch import Tensor, nn

_SMALLEST_WEIGHT = 256 * 256  # below this, setting oneDNN up costs more than it saves
_HAS_BOTH_LIBRARIES = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


class Linear(nn.Linear):
    """torch sends float32 products to MKL, which is about half as fast as oneDNN on AMD CPUs."""

    def forward(self, x: Tensor) -> Tensor:
        if (
            not torch.is_grad_enabled()  # the oneDNN operator has no gradient
            and x.is_cpu
            and x.dtype == torch.float32
            and x.numel()
            and self.weight.numel() >= _SMALLEST_WEIGHT
            and _HAS_BOTH_LIBRARIES
            and not torch.is_autocast_enabled("cpu")
        ):
            return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")
        return super().forward(x)
