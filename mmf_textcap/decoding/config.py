"""The settings of decoding. Their values and meanings are in `configs/models/`."""

from dataclasses import dataclass, field
from typing import Literal

from mmf_textcap.errors import InputError
from mmf_textcap.structures import MAX_CAPTIONS

MAX_SAMPLES = 256


@dataclass(frozen=True)
class DecodingConfig:
    repetition_mask: Literal["none", "word", "index"] = "none"
    common_words: list[str] = field(default_factory=list)
    copy_unknown: bool = False
    no_loops: bool = False
    dangling_words: list[str] = field(default_factory=list)
    sum_sources: bool = False
    consensus: int = 0
    beam_size: int = 1
    num_captions: int = 1
    anchor_words: list[str] = field(default_factory=list)
    graph_threshold: float = 0.5
    further_threshold: float | None = None
    skip_repeats: bool = True
    draft_only: bool = False

    @property
    def shows_anchors(self) -> bool:
        """Whether the caller wants more than the best caption's text."""
        return self.num_captions > 1 or bool(self.anchor_words)

    def __post_init__(self) -> None:
        for name in ("beam_size", "num_captions"):
            if not 1 <= (value := getattr(self, name)) <= MAX_CAPTIONS:
                raise InputError(f"{name}={value}: give a whole number from 1 to {MAX_CAPTIONS}.")
        if not 0 <= self.consensus <= MAX_SAMPLES:
            raise InputError(f"consensus={self.consensus}: give 0 to {MAX_SAMPLES:,} samples.")
        for name in ("graph_threshold", "further_threshold"):
            if not 0 <= (getattr(self, name) or 0) <= 1:
                raise InputError(f"{name}={getattr(self, name)}: give a number from 0 to 1.")
