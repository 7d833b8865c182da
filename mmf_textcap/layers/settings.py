"""Typed settings of the layers. Their values and meanings are in `configs/models/`."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from mmf_textcap.errors import InputError
from mmf_textcap.parsing import Count, Share, Whole


@dataclass(frozen=True)
class TransformerSettings:
    hidden_size: Count
    layers: Count
    heads: Count
    feed_forward_size: Count
    dropout: Share

    def __post_init__(self) -> None:
        if self.hidden_size % self.heads:
            raise InputError(
                f"hidden_size={self.hidden_size} must be a multiple of heads={self.heads}."
            )


@dataclass(frozen=True)
class CopyingSettings:
    """Of the embeddings, the transformer and the pointer."""

    transformer: TransformerSettings
    fc7_size: Whole
    initial_word_score: float
    confidence: Literal["required", "if_present", "never"]
    _: KW_ONLY  # what follows goes beyond the papers
    token_traits: bool = False
    reading_order: bool = False
    copy_classes: bool = False
    spelling_swap: Share = 0.0
    spelling_dropout: Share = 0.0


@dataclass(frozen=True)
class ProposalSettings:
    fusion_layers: Count
    anchor: Literal["learnt", "largest", "central", "truth", "none"]
    graph: Literal["rnn", "single", "multiple", "all", "around", "random", "truth"]
    training_graph: Literal["predicted", "caption"]

    def __post_init__(self) -> None:
        if self.anchor == "none" and self.graph not in ("all", "random"):
            raise InputError(f"graph={self.graph} needs an anchor. With none, use all or random.")

    @property
    def learns_graph(self) -> bool:
        return self.graph in ("rnn", "single", "multiple")
