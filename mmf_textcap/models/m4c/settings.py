"""Its settings. Their values and meanings are in `configs/models/l_m4c.yaml`."""

from dataclasses import dataclass
from typing import Literal

from mmf_textcap.errors import InputError
from mmf_textcap.layers.settings import CopyingSettings, ProposalSettings, TransformerSettings


@dataclass(frozen=True)
class TextEncoderSettings(TransformerSettings):
    pretrained: str | None
    token_types: bool
    question_length: Literal[1, 2]


@dataclass(frozen=True)
class M4CSettings(CopyingSettings):
    text_encoder: TextEncoderSettings | None
    word_embedding: Literal["classifier", "text_encoder"]
    merge_scores: bool
    proposal: ProposalSettings | None

    def __post_init__(self) -> None:
        size, text = self.transformer.hidden_size, self.text_encoder
        if self.word_embedding == "text_encoder" and not (text and text.hidden_size == size):
            raise InputError(
                f"word_embedding=text_encoder needs a text_encoder with hidden_size={size}."
            )
