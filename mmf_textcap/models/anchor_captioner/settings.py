"""Its settings. Their values and meanings are in `configs/models/anchor_captioner.yaml`."""

from dataclasses import dataclass
from typing import Literal

from mmf_textcap.layers.settings import CopyingSettings, ProposalSettings


@dataclass(frozen=True)
class AnchorSettings(ProposalSettings, CopyingSettings):
    streams: Literal["shared", "separate"]

    @property
    def proposal(self) -> ProposalSettings:
        return self
