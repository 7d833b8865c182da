"""The papers' losses under names for `model_config.<model>.losses`. Each takes a `weight`."""

from collections.abc import Callable, Mapping
from typing import Any

from mmf.common.registry import registry
from torch import Tensor, nn

from mmf_textcap.networks import losses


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


@registry.register_loss("anchor_bce")
class AnchorLoss(_Loss):
    PART, FUNCTION = "anchor", staticmethod(losses.anchor_loss)


@registry.register_loss("graph_bce")
class GraphLoss(_Loss):
    PART, FUNCTION = "graph", staticmethod(losses.graph_loss)
