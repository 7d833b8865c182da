"""Typed settings of the networks. Their values and meanings are in `configs/models/`."""

from dataclasses import dataclass
from typing import Literal

from mmf_textcap.errors import InputError


@dataclass(frozen=True)
class TransformerConfig:
    hidden_size: int
    layers: int
    heads: int
    feed_forward_size: int
    dropout: float

    def __post_init__(self) -> None:
        if min(self.hidden_size, self.layers, self.heads, self.feed_forward_size) < 1:
            raise InputError(f"The sizes of a transformer must be 1 or more: {self}.")
        if self.hidden_size % self.heads:
            raise InputError(
                f"hidden_size={self.hidden_size} must be a multiple of heads={self.heads}."
            )
        if not 0 <= self.dropout < 1:
            raise InputError(f"dropout={self.dropout} must be at least 0 and below 1.")


@dataclass(frozen=True)
class TextEncoderConfig(TransformerConfig):
    pretrained: str | None
    token_types: bool


@dataclass(frozen=True)
class NetworkConfig:
    transformer: TransformerConfig
    fc7_size: int
    initial_word_score: float
    confidence: Literal["required", "if_present", "never"]


@dataclass(frozen=True)
class M4CConfig(NetworkConfig):
    text_encoder: TextEncoderConfig | None
    merge_scores: bool


@dataclass(frozen=True)
class AnchorConfig(NetworkConfig):
    fusion_layers: int
    training_graph: Literal["predicted", "caption"]
    streams: Literal["shared", "separate"]
