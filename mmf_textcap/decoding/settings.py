"""The settings of decoding. Their defaults and meanings are in `configs/decoding.yaml`."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from mmf_textcap.parsing import Texts, parse, read_defaults
from mmf_textcap.resources import shipped
from mmf_textcap.structures import MAX_CAPTIONS

Captions = Annotated[int, Field(ge=1, le=MAX_CAPTIONS)]
Probability = Annotated[float, Field(ge=0, le=1)]


@cache
def decoding_defaults() -> dict[str, Any]:
    return read_defaults(shipped("configs/decoding.yaml"))


@dataclass(frozen=True)
class DecodingSettings:
    repetition_mask: Literal["none", "word", "index"]
    common_words: Texts
    copy_unknown: bool
    no_loops: bool
    dangling_words: Texts
    sum_sources: bool
    consensus: Annotated[int, Field(ge=0, le=256)]
    beam_size: Captions
    num_captions: Captions
    anchor_words: Texts
    graph_threshold: Probability
    further_threshold: Probability | None
    skip_repeats: bool
    draft_only: bool
    unread_names: Probability

    @classmethod
    def of(cls, **changes: Any) -> Self:
        return parse(cls, decoding_defaults() | changes, "decoding")

    @property
    def shows_anchors(self) -> bool:
        """Whether the caller wants more than the best caption's text."""
        return self.num_captions > 1 or bool(self.anchor_words)
