"""SmolVLM's two halves. Its vision tower is an extractor that sees a photo as one tile."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn

from mmf_textcap.errors import InputError
from mmf_textcap.hub import checksum, from_hub, without_progress_bars
from mmf_textcap.kernels.linear import Linear
from mmf_textcap.vision.backbones import grid_cells, pool


def is_smolvlm(name: str) -> bool:
    return from_hub("AutoConfig", name).model_type == "idefics3"


def load_half(name: str, without: str, dtype: torch.dtype | str) -> Any:
    """The model `without` the layers of its `vision_config` or its `text_config`."""
    if not is_smolvlm(name):
        raise InputError(f"{name} is no SmolVLM. Give HuggingFaceTB/SmolVLM-500M-Instruct.")
    config = from_hub("AutoConfig", name)
    getattr(config, without).num_hidden_layers = 0
    with without_progress_bars():  # any download came earlier
        model = from_hub(
            "AutoModelForImageTextToText", name, config=config, dtype=dtype, use_safetensors=True
        )
    return model.eval().requires_grad_(False)


def tile_name(backbone: str, says_where: bool = True) -> str:
    """Any change to the features needs another number."""
    return f"tile-1{f':{backbone}' * says_where}@{checksum(backbone)}"


class Tile:
    """The regions are the cells of a grid, with the vectors that the language model reads."""

    def __init__(self, name: str, backbone: str, device: torch.device) -> None:
        self.name, self.device = name, device
        whole = load_half(backbone, "text_config", torch.float32).model
        self.tower, self.connector = whole.vision_model.to(device), whole.connector.to(device)
        for layer in self.tower.modules():
            if type(layer) is nn.Linear:
                layer.__class__ = Linear

    @torch.inference_mode()
    def __call__(
        self, picture: Image.Image, ocr_boxes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        side = self.tower.config.image_size
        square = torch.from_numpy(np.array(picture.resize((side, side), Image.Resampling.LANCZOS)))
        pixels = square.permute(2, 0, 1)[None].to(self.device) / 127.5 - 1
        cells = self.connector(self.tower(pixel_values=pixels).last_hidden_state)[0].cpu()
        rows = round(len(cells) ** 0.5)
        words = pool(cells.view(rows, rows, -1), torch.tensor(ocr_boxes, dtype=torch.float32))
        return grid_cells([rows]), torch.cat([cells, words]).numpy()
