"""The contract that every model keeps, and a folder for each model. Importing it registers them."""

from mmf_textcap.models.anchor_captioner.model import AnchorCaptioner
from mmf_textcap.models.anchor_vlm.model import AnchorVLM
from mmf_textcap.models.m4c.model import LightCNMT, LightM4C

__all__ = ["AnchorCaptioner", "AnchorVLM", "LightCNMT", "LightM4C"]
