"""Anchor-Captioner's anchor proposal: which OCR token to write about, and which go with it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmf_textcap.networks.packing import MASKED
from mmf_textcap.structures import Targets
from mmf_textcap.text.targets import anchor_labels, graph_labels


@dataclass(frozen=True)
class Graph:
    anchor_scores: Tensor  # (B, M)
    anchor: Tensor  # (B, M) bool, one-hot; all false for an image without OCR
    member_scores: Tensor  # (B, M)
    members: Tensor  # (B, M) bool, the anchor included
    vectors: Tensor  # (B, M, d)


class AnchorProposal(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.anchor_score = nn.Linear(size, 1)
        self.reader = nn.GRU(size, size, batch_first=True)
        self.member_score = nn.Linear(size, 1)

    def forward(
        self, tokens: Tensor, mask: Tensor, confidence: Tensor, teacher: Targets | None = None
    ) -> Graph:
        """The graph around the best anchor among `tokens` (B, M, d); the others are (B, M).

        With a `teacher`, it is instead the true graph of a token that its caption mentions.
        """
        anchor_scores = self.anchor_score(tokens).squeeze(-1).masked_fill(~mask, MASKED)
        anchor = F.one_hot(anchor_scores.argmax(-1), mask.size(1)).bool() & mask
        if teacher:
            taught = anchor_labels(teacher.mentions, among=teacher.word_slots.any(1))
            anchor = torch.where(taught.any(-1, keepdim=True), taught, anchor)
        anchor_vector = (tokens * anchor[..., None]).sum(1)

        # Surest tokens first. Ties keep their order, and padding comes last, where it is inert.
        order = confidence.masked_fill(~mask, -1).argsort(dim=1, descending=True, stable=True)
        read, _ = self.reader(tokens.take_along_dim(order[..., None], 1), anchor_vector[None])
        read = read.take_along_dim(order.argsort(1)[..., None], 1)

        member_scores = self.member_score(read).squeeze(-1)
        members = graph_labels(teacher.mentions, anchor) if teacher else member_scores > 0
        members = (members & mask) | anchor
        vectors = torch.where(anchor[..., None], tokens, read)
        return Graph(anchor_scores, anchor, member_scores, members, vectors)
