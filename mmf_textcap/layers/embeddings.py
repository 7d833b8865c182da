"""Turns objects, OCR tokens and previous words into transformer inputs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmf_textcap.kernels.linear import Linear
from mmf_textcap.layers.dropout import Dropout
from mmf_textcap.layers.packing import Packing
from mmf_textcap.layers.pointer import Offer
from mmf_textcap.layers.settings import CopyingSettings, TransformerSettings
from mmf_textcap.layers.transformer import (
    LAYER_NORM_EPS,
    initialise_like_bert,
)
from mmf_textcap.structures import CLASS_NAMES, Batch, InputSpec
from mmf_textcap.text.traits import TRAIT_VALUES, TRAITS

_POSITIONS = 100  # rows of the position table; later steps share the last


class Projection(nn.Module):
    def __init__(self, in_size: int, size: int) -> None:
        super().__init__()
        self.linear = Linear(in_size, size)
        self.norm = nn.LayerNorm(size)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.linear(x))


class Appearance(nn.Module):
    """Region features at unit length, after the detector's fine-tuned fc7 layer if there is one."""

    def __init__(self, feature_size: int, fc7_size: int) -> None:
        super().__init__()
        self.fc7 = Linear(feature_size, fc7_size) if fc7_size and feature_size else None
        self.size = fc7_size if self.fc7 else feature_size

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(F.relu(self.fc7(features)) if self.fc7 else features, dim=-1)


class Traits(nn.Module):
    """The sum of a vector for the value of each trait."""

    def __init__(self, count: int, size: int) -> None:
        super().__init__()
        self.table = nn.Embedding(count * TRAIT_VALUES, size)
        self.norm = nn.LayerNorm(size)
        initialise_like_bert(self, size)

    def forward(self, values: Tensor) -> Tensor:
        """(rows, count) -> (rows, d)"""
        first = TRAIT_VALUES * torch.arange(values.size(1), device=values.device)
        return self.norm(self.table(first + values.clamp(max=TRAIT_VALUES - 1)).sum(1))


class SceneEmbedding(nn.Module):
    def __init__(self, settings: CopyingSettings, inputs: InputSpec) -> None:
        super().__init__()
        size = settings.transformer.hidden_size
        use_confidence = inputs.has_confidence and settings.confidence != "never"
        self.object_appearance = Appearance(inputs.object_size, settings.fc7_size)
        self.object_content = Projection(self.object_appearance.size, size)
        self.object_box = Projection(4, size) if inputs.has_object_boxes else None
        self.ocr_appearance = Appearance(inputs.ocr_appearance_size, settings.fc7_size)
        self.ocr_content = Projection(inputs.spelling_size + self.ocr_appearance.size, size)
        self.ocr_box = Projection(4, size) if inputs.has_ocr_boxes else None
        self.ocr_confidence = Projection(1, size) if use_confidence else None
        self.has_class_names = inputs.extractor == CLASS_NAMES
        self.ocr_traits = Traits(TRAITS, size) if settings.token_traits else None
        self.class_place = (
            Traits(1, size) if settings.token_traits and self.has_class_names else None
        )
        self.spelling_swap, self.spelling_dropout = (
            settings.spelling_swap,
            Dropout(settings.spelling_dropout),
        )
        self.dropout = Dropout(settings.transformer.dropout)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Objects (B, N, d) and OCR tokens (B, M, d)."""
        features = self.object_appearance(batch.object_features)
        if self.has_class_names:
            features = self.spelling_dropout(features)
        objects = self.object_content(features)
        if self.class_place:
            objects = (
                objects + self.class_place(batch.object_mask.nonzero()[:, 1:].clamp(max=4)) / 2
            )
        if self.object_box:
            objects = objects + self.object_box(batch.object_boxes)

        appearance = self.ocr_appearance(batch.ocr_features)
        ocr = self.ocr_content(torch.cat([self._blurred(batch.ocr_spelling), appearance], -1))
        if self.ocr_traits:
            ocr = ocr + self.ocr_traits(batch.ocr_traits)
        if self.ocr_box:
            ocr = ocr + self.ocr_box(batch.ocr_boxes)
        if self.ocr_confidence:
            ocr = ocr + self.ocr_confidence(batch.ocr_confidence)
        return (
            Packing(batch.object_mask).pad(self.dropout(objects)),
            Packing(batch.ocr_mask).pad(self.dropout(ocr)),
        )

    def _blurred(self, spelling: Tensor) -> Tensor:
        """Tokens take each other's spelling but stay the ones to copy: none is learnt by heart."""
        if self.training and self.spelling_swap:
            is_swapped = torch.rand_like(spelling[:, :1]) < self.spelling_swap
            spelling = torch.where(is_swapped, spelling[torch.randperm(len(spelling))], spelling)
        return self.spelling_dropout(spelling)

    def fc7_layers(self) -> list[nn.Linear]:
        return [part.fc7 for part in (self.object_appearance, self.ocr_appearance) if part.fc7]


class PreviousWords(nn.Module):
    """A vocabulary word is its classifier row; a copied word is its OCR token's vector."""

    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        size = settings.hidden_size
        self.position = nn.Embedding(_POSITIONS, size)
        self.source = nn.Embedding(2, size)
        self.word_norm = nn.LayerNorm(size, LAYER_NORM_EPS)
        self.ocr_norm = nn.LayerNorm(size, LAYER_NORM_EPS)
        self.step_norm = nn.LayerNorm(size, LAYER_NORM_EPS)
        self.dropout = Dropout(settings.dropout)
        initialise_like_bert(self, size)

    def forward(
        self, previous: Tensor, packing: Packing, first_step: int, words: Tensor, ocr: Offer
    ) -> Tensor:
        """Output indices (R, T) into `words` (V, d) and the `ocr` tokens -> (sum T, d)."""
        caption, step = packing.mask.nonzero(as_tuple=True)
        index = packing.pack(previous)
        copied = index >= len(words)
        word = self.word_norm(F.embedding(index.clamp(max=len(words) - 1), words))
        token = self.ocr_norm(ocr.inputs[ocr.image[caption], (index - len(words)).clamp(min=0)])
        position = self.position((first_step + step).clamp(max=_POSITIONS - 1))
        place = self.step_norm(position + self.source(copied.long()))
        return torch.where(copied[:, None], token, word) + self.dropout(place)
