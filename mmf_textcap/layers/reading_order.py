"""Which OCR token a reader would come to after which, by their list and by their boxes."""

import torch
from torch import Tensor

_LIST_STEPS = (1, 2, -1)
_LINKS = len(_LIST_STEPS) + 2  # beside, below
RELATIONS = _LINKS + 2  # the pointer adds: has been written, follows one that has


def links(boxes: Tensor) -> Tensor:
    """Boxes (B, M, 4) -> (B, M, _LINKS * M) of 0 and 1, from each token to every other."""
    slots = torch.arange(boxes.size(1), device=boxes.device)
    in_list = [(slots == slots[:, None] + step).expand(len(boxes), -1, -1) for step in _LIST_STEPS]
    left, top, right, bottom = boxes[:, :, None].unbind(-1)
    next_left, next_top, next_right, next_bottom = boxes[:, None].unbind(-1)
    height = torch.minimum(bottom - top, next_bottom - next_top)  # 0 without boxes: no links
    is_level = torch.minimum(bottom, next_bottom) - torch.maximum(top, next_top) > height / 2
    is_aligned = torch.minimum(right, next_right) > torch.maximum(left, next_left)
    beside = is_level & (next_left > left) & ((next_left - right).abs() < 1.5 * height)
    below = is_aligned & ~is_level & ((next_top - bottom).abs() < height)
    return torch.cat([*in_list, beside, below], -1).to(boxes.dtype)
