"""A loss: from a batch and the model's output for it, to a number."""

from collections.abc import Mapping
from typing import Any

import torch

from mmf_textcap import register_loss


@register_loss("entropy_bonus")
class EntropyBonus:
    """Keeps the model from growing too sure of its next word (Pereyra et al., 2017)."""

    def __init__(self, weight: float = 0.1) -> None:
        self.weight = weight

    def count(self, samples: Mapping[str, Any]) -> int:
        """It is a mean over words, by which batches and processes are weighed."""
        return int(samples["targets"].step_mask.sum())

    def __call__(self, samples: Mapping[str, Any], output: Mapping[str, Any]) -> torch.Tensor:
        log_p = output["teacher_forced"].caption.scores.float().log_softmax(-1)
        return self.weight * (log_p.exp() * log_p).sum(-1).mean()
