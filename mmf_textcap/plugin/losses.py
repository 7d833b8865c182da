"""The losses under names for `model_config.<model>.losses`. Each takes a `weight`."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from mmf.common.registry import registry
from torch import Tensor, nn

from mmf_textcap.networks import losses
from mmf_textcap.structures import MAX_CAPTIONS


class _Loss(nn.Module):
    PART: str  # a field of TeacherForced
    FUNCTION: Callable[[Any], Tensor]

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = float(weight)

    def count(self, sample_list: Any) -> int:
        """How many terms the loss is a mean of, so that batches can be weighed."""
        targets = sample_list["targets"]
        if self.PART == "anchor":
            return len(targets.image)
        if self.PART == "graph":
            return int(sample_list["batch"].ocr_mask[targets.image].sum())
        return int(targets.step_mask.sum())

    def forward(self, sample_list: Any, model_output: Mapping[str, Any]) -> Tensor:
        return self.weight * self.FUNCTION(getattr(model_output["teacher_forced"], self.PART))


@registry.register_loss("caption_bce")
class CaptionLoss(_Loss):
    PART, FUNCTION = "caption", staticmethod(losses.word_loss)


@registry.register_loss("draft_bce")
class DraftLoss(_Loss):
    PART, FUNCTION = "draft", staticmethod(losses.word_loss)


@registry.register_loss("caption_softmax")
class CaptionSoftmaxLoss(_Loss):
    PART, FUNCTION = "caption", staticmethod(losses.softmax_word_loss)


@registry.register_loss("draft_softmax")
class DraftSoftmaxLoss(_Loss):
    PART, FUNCTION = "draft", staticmethod(losses.softmax_word_loss)


@registry.register_loss("anchor_bce")
class AnchorLoss(_Loss):
    PART, FUNCTION = "anchor", staticmethod(losses.anchor_loss)


@registry.register_loss("graph_bce")
class GraphLoss(_Loss):
    PART, FUNCTION = "graph", staticmethod(losses.graph_loss)


@registry.register_loss("self_critical")
class SelfCriticalLoss(nn.Module):
    """Rewards sampled captions by their CIDEr. It is 0 in validation and for `after` updates."""

    def __init__(self, weight: float = 1.0, samples: int = 5, after: int = 0) -> None:
        super().__init__()
        self.weight, self.samples, self.after = float(weight), int(samples), int(after)
        if not 2 <= self.samples <= MAX_CAPTIONS:
            raise ValueError(f"samples={samples} is not from 2 to {MAX_CAPTIONS}")

    def forward(self, sample_list: Any, model_output: Mapping[str, Any]) -> Tensor:
        done = registry.get("num_updates", 0, no_warning=True)
        if "rollout" not in model_output or done < self.after:
            return torch.zeros((), device=sample_list["batch"].ocr_mask.device)
        return self.weight * losses.self_critical_loss(*model_output["rollout"](self.samples))
