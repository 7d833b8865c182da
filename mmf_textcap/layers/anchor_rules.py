"""The paper's rules, which stand in for the learnt choice of an anchor or of its graph."""

import torch
from torch import Tensor

from mmf_textcap.inputs.targets import graph_labels

GROUP_SIZE = 5  # tokens beside the anchor in an `around` or `random` graph
_PRIME = 2**31 - 1


def anchor_scores(rule: str, boxes: Tensor, mentions: Tensor) -> Tensor:
    """(B, M), from boxes (B, M, 4) and the references' mentions (B, C, M)."""
    if rule == "largest":
        return (boxes[..., 2:] - boxes[..., :2]).prod(-1)
    if rule == "central":
        return -(_centres(boxes) - 0.5).norm(dim=-1)
    return mentions.sum(1).float()


def members(
    rule: str, anchor: Tensor, mask: Tensor, boxes: Tensor, word_ids: Tensor, mentions: Tensor
) -> Tensor:
    """(B, M) bool: the graph of the one-hot `anchor`."""
    if rule == "all":
        return mask
    if rule == "truth":
        return graph_labels(mentions, anchor)
    if rule == "around":
        centres = _centres(boxes)
        distances = (centres - (centres * anchor[..., None]).sum(1, keepdim=True)).norm(dim=-1)
    else:
        distances = _lottery((word_ids * mask * (1 + anchor)).sum(1), mask.size(1))
    others = mask & ~anchor
    places = distances.masked_fill(~others, torch.inf).argsort(dim=1, stable=True).argsort(1)
    return others & (places < GROUP_SIZE)


def _centres(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def _lottery(seeds: Tensor, slots: int) -> Tensor:
    """(B, slots) in [0, 1). A hash, so that an image's draw does not depend on its batch."""
    x = (seeds[:, None] * 1009 + torch.arange(slots, device=seeds.device)) % _PRIME
    for _ in range(4):
        x = (x * x + 123_456_789) % _PRIME
    return x / _PRIME
