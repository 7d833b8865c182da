"""The keys of `model_config.anchor_vlm`, which `configs/models/anchor_vlm.yaml` explains."""

from dataclasses import dataclass

from mmf_textcap.parsing import Count, Text, Whole


@dataclass(frozen=True, kw_only=True)
class VlmSettings:
    backbone: Text
    rank: Count
    first_layer: Whole
