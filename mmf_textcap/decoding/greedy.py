"""Greedy decoding."""

from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from mmf_textcap.decoding.constraints import Constraints
from mmf_textcap.decoding.state import keep_rows, surviving_rows
from mmf_textcap.text.vocabulary import END, START


class Stepper(Protocol):
    def step(self, state: Any, previous: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Decoded:
    indices: Tensor  # (B, max steps), padded with </s>
    scores: Tensor  # (B, max steps) of those indices; 0 after the first </s>


@torch.no_grad()
def greedy(
    network: Stepper, state: Any, ocr_word_ids: Tensor, constraints: Constraints, max_steps: int
) -> Decoded:
    """Write one caption per image, from a fresh `network.prefill()` state, which it uses up."""
    size, device = len(ocr_word_ids), ocr_word_ids.device
    indices = torch.full((size, max_steps), END, device=device)
    scores = torch.zeros(size, max_steps, device=device)
    live = torch.arange(size, device=device)  # the images that the state still holds
    previous = torch.full_like(live, START)
    for step in range(max_steps):
        allowed = constraints.apply(
            network.step(state, previous), indices[live, :step], ocr_word_ids[live]
        )
        best, previous = allowed.max(-1)
        indices[live, step], scores[live, step] = previous, best.float()
        rows = surviving_rows(previous != END)
        if len(rows) == 0:
            break
        if len(rows) < len(live):
            state, live, previous = keep_rows(state, rows), live[rows], previous[rows]
    return Decoded(indices, scores)
