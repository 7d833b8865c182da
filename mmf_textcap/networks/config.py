"""Typed settings of the networks. Their values and meanings are in `configs/models/`."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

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
    question_length: Literal[1, 2]


@dataclass(frozen=True)
class NetworkConfig:
    transformer: TransformerConfig
    fc7_size: int
    initial_word_score: float
    confidence: Literal["required", "if_present", "never"]
    _: KW_ONLY  # what follows goes beyond the papers
    token_traits: bool = False
    reading_order: bool = False
    copy_classes: bool = False
    spelling_swap: float = 0.0
    spelling_dropout: float = 0.0

    def __post_init__(self) -> None:
        for name in ("spelling_swap", "spelling_dropout"):
            if not 0 <= (share := getattr(self, name)) < 1:
                raise InputError(f"{name}={share} must be at least 0 and below 1.")


@dataclass(frozen=True)
class ProposalConfig:
    fusion_layers: int
    anchor: Literal["learnt", "largest", "central", "truth", "none"]
    graph: Literal["rnn", "single", "multiple", "all", "around", "random", "truth"]
    training_graph: Literal["predicted", "caption"]

    def __post_init__(self) -> None:
        if self.anchor == "none" and self.graph not in ("all", "random"):
            raise InputError(f"graph={self.graph} needs an anchor. With none, use all or random.")

    @property
    def learns_graph(self) -> bool:
        return self.graph in ("rnn", "single", "multiple")

    @property
    def is_oracle(self) -> bool:
        """Whether it reads the references of the image that it captions."""
        return "truth" in (self.anchor, self.graph)

    @property
    def needs_boxes(self) -> bool:
        return self.anchor in ("largest", "central") or self.graph == "around"


@dataclass(frozen=True)
class M4CConfig(NetworkConfig):
    text_encoder: TextEncoderConfig | None
    word_embedding: Literal["classifier", "text_encoder"]
    merge_scores: bool
    proposal: ProposalConfig | None

    def __post_init__(self) -> None:
        super().__post_init__()
        size, text = self.transformer.hidden_size, self.text_encoder
        if self.word_embedding == "text_encoder" and not (text and text.hidden_size == size):
            raise InputError(
                f"word_embedding=text_encoder needs a text_encoder with hidden_size={size}."
            )


@dataclass(frozen=True)
class AnchorConfig(ProposalConfig, NetworkConfig):
    streams: Literal["shared", "separate"]

    def __post_init__(self) -> None:
        ProposalConfig.__post_init__(self)
        NetworkConfig.__post_init__(self)

    @property
    def proposal(self) -> ProposalConfig:
        return self


def from_plain(model: str, settings: Mapping[str, Any]) -> AnchorConfig | M4CConfig:
    """The inverse of `asdict`."""
    kinds = {
        "transformer": TransformerConfig,
        "text_encoder": TextEncoderConfig,
        "proposal": ProposalConfig,
    }
    parts = {
        key: kinds[key](**value) if key in kinds and value else value
        for key, value in settings.items()
    }
    return AnchorConfig(**parts) if model == "anchor_captioner" else M4CConfig(**parts)
