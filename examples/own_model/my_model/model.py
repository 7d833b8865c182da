"""Registers the network. `CopyingModel` brings batches, targets, search and constraints."""

from dataclasses import dataclass
from pathlib import Path

from mmf_textcap import CopyingModel, register_model
from mmf_textcap.structures import InputSpec

from .network import GruNetwork


@dataclass(frozen=True)
class GruSettings:
    hidden_size: int


@register_model("gru_captioner")
class GruCaptioner(CopyingModel):
    Settings = GruSettings
    defaults = Path(__file__).with_name("defaults.yaml")
    word_rows = ("words.weight", "classifier.weight", "classifier.bias")

    def build_network(self, settings: GruSettings, spec: InputSpec) -> GruNetwork:
        return GruNetwork(settings.hidden_size, spec)
