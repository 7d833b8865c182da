"""A GRU that attends to objects and OCR tokens, and points at the token to copy.

Shapes: B images, R captions, N objects, M OCR tokens, T steps, V words, d the hidden size.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmf_textcap.inputs.targets import choose_sources
from mmf_textcap.layers.losses import TeacherForced, WordScores
from mmf_textcap.layers.packing import MASKED, Packing
from mmf_textcap.layers.states import select_rows
from mmf_textcap.structures import Batch, InputSpec, Targets


@dataclass
class State:
    """Each tensor has a row per caption, so that the search can select and repeat rows."""

    regions: Tensor  # (R, N + M, d) objects, then tokens
    mask: Tensor  # (R, N + M)
    tokens: Tensor  # (R, M, d)
    token_mask: Tensor  # (R, M)
    hidden: Tensor  # (R, d)


class GruNetwork(nn.Module):
    def __init__(self, size: int, spec: InputSpec) -> None:
        super().__init__()
        self.objects = nn.Linear(spec.object_size + 4, size)
        self.tokens = nn.Linear(spec.ocr_appearance_size + 4 + 1, size)
        self.mixer = nn.TransformerEncoderLayer(size, 4, 2 * size, dropout=0, batch_first=True)
        self.words = nn.Embedding(spec.vocabulary_size, size)
        self.cell = nn.GRUCell(2 * size, size)
        self.look, self.point = nn.Linear(size, size), nn.Linear(size, size)
        self.classifier = nn.Linear(size, spec.vocabulary_size)

    def prefill(self, batch: Batch) -> State:
        """All that is computed once for an image. A batch's rows come without padding."""
        objects = self.objects(torch.cat([batch.object_features, 8 * batch.object_boxes], 1))
        cues = [batch.ocr_features, 8 * batch.ocr_boxes, 8 * batch.ocr_confidence]
        tokens = Packing(batch.ocr_mask).pad(self.tokens(torch.cat(cues, 1)))
        regions = torch.cat([Packing(batch.object_mask).pad(objects), tokens], 1)
        mask = torch.cat([batch.object_mask, batch.ocr_mask], 1)
        regions = self.mixer(regions, src_key_padding_mask=~mask * MASKED)
        start = regions.new_zeros(len(regions), regions.size(2))
        return State(regions, mask, regions[:, -tokens.size(1) :], batch.ocr_mask, start)

    def step(self, state: State, previous: Tensor) -> Tensor:
        """The next word's scores (R, V + M) after the indices (R,). Index V + j copies token j."""
        count = self.words.num_embeddings
        copied = state.tokens[torch.arange(len(previous)), (previous - count).clamp(min=0)]
        word = self.words(previous.clamp(max=count - 1))
        last = torch.where(previous[:, None] < count, word, copied)
        query, regions = self.look(state.hidden)[:, None], state.regions
        seen = F.scaled_dot_product_attention(
            query, regions, regions, ~state.mask[:, None] * MASKED
        )
        state.hidden = self.cell(torch.cat([last, seen[:, 0]], 1), state.hidden)
        copies = (state.tokens @ self.point(state.hidden)[..., None])[..., 0]
        words = self.classifier(state.hidden)
        return torch.cat([words, copies.masked_fill(~state.token_mask, MASKED)], 1)

    def teacher_force(self, state: State, targets: Targets) -> TeacherForced:
        """The scores of every step of the true captions."""
        state = select_rows(state, targets.image)
        sources = choose_sources(targets, state.token_mask, self.words.num_embeddings)
        scores = torch.stack([self.step(state, words) for words in sources.previous.T], 1)
        return TeacherForced(WordScores(scores[targets.step_mask], sources, targets.step_mask))
