"""Region features from a pretrained backbone, which sees each photo once.

A backbone's *layout* says how a photo becomes a feature map, and is part of the extractor's name:

    2/16     the photo keeps its shape, with sides that are multiples of 16 pixels
    2/fixed  it is stretched to the one size that the model takes
    1        `_first_map`, which stored data and weights need. New data gets it only where it
             gives the same map, and so still fits them.
"""

import inspect
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from mmf_textcap.errors import InputError
from mmf_textcap.hub import from_hub, without_progress_bars

# Changing any of these changes the features, so it needs a new prefix in `extractors.py`.
_BACKBONE_SIDE, _DETECTOR_SIDE = 336, 480
_GRIDS = (1, 2, 4)
_DETECTIONS = 20
# The parameters that hold a transformer's own tokens, which come before or after the patches.
_LEADING = r"\b(cls|class|dist|distillation|reg|register)_(tokens?|embedding)$"
_TRAILING = r"\bdetection_tokens$"
_FIXED, _INTERPOLATE = "2/fixed", "interpolate_pos_encoding"
# What a model raises at a size that it does not take, and we at an output that is no map.
_MISFITS = (ValueError, RuntimeError, AssertionError, AttributeError, TypeError, IndexError)
_ADVICE = "Use DINOv2, ViT or a convolutional network."


class Pretrained:
    """Regions are a detector's best boxes, or else the cells of a few grids."""

    def __init__(
        self, name: str, layout: str, backbone: str, detector: str | None, device: torch.device
    ) -> None:
        self.name, self.layout = name, layout
        self.backbone = _Model("AutoModel", backbone, device)
        self.detector = (
            _Model("AutoModelForObjectDetection", detector, device) if detector else None
        )

    @torch.inference_mode()
    def __call__(
        self, picture: Image.Image, ocr_boxes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        boxes = _detect(self.detector, picture) if self.detector else grid_cells(_GRIDS)
        every = torch.tensor(np.vstack([boxes, ocr_boxes]), dtype=torch.float32)
        try:
            features = _feature_map(self.backbone, self.layout, picture)
        except _MISFITS as error:
            raise InputError(
                f"{self.backbone.name} gives no feature map of a photo of {picture.width} x "
                f"{picture.height} pixels ({error}). {_ADVICE}"
            ) from None
        return boxes, pool(features, every).numpy()


@torch.inference_mode(False)  # the check takes a gradient
def find_layout(backbone: str, device: torch.device) -> str:
    """The first layout under which the features of a test picture lie where they should."""
    noise = np.random.default_rng(0).integers(96, 160, (48, 64, 3), np.uint8)
    picture = Image.fromarray(noise)
    for is_fixed in (False, True):
        model = _Model("AutoModel", backbone, device)  # anew: a wrong size can alter a Swin
        model.network.requires_grad_(False)
        try:
            layout = _FIXED if is_fixed else f"2/{model.cell()}"
            features = _checked_map(model, layout, picture)
            with suppress(*_MISFITS):
                first = _first_map(model, picture)
                if first.shape == features.shape and first.allclose(features, atol=1e-4):
                    return "1"
            for size in ((64, 4), (4, 64)):  # a panorama must not fail later
                _feature_map(model, layout, picture.resize(size))
            return layout
        except torch.OutOfMemoryError:
            raise
        except _MISFITS as error:
            problem = str(error)
    raise InputError(f"{backbone} gives no feature map ({problem}). {_ADVICE}")


class _Model:
    @without_progress_bars()  # any download came earlier, for the checksum
    def __init__(self, loader: str, name: str, device: torch.device) -> None:
        self.name, self.device = name, device
        self.network = (
            from_hub(loader, name, use_safetensors=True, dtype=torch.float32).eval().to(device)
        )
        if self.network.main_input_name != "pixel_values":
            raise InputError(
                f"{name} is not a model of images. Give one like facebook/dinov2-small."
            )
        processor = from_hub("AutoImageProcessor", name)
        scaling = getattr(processor, "data_config", None)  # of a timm model
        moments = (
            (scaling["mean"], scaling["std"])
            if scaling
            else (processor.image_mean, processor.image_std)
        )
        self.mean, self.deviation = (torch.tensor(moment) for moment in moments)

    def pixels(self, picture: Image.Image, size: tuple[int, int]) -> Tensor:
        """(1, 3, height, width)"""
        values = torch.from_numpy(np.array(picture.resize(size, Image.Resampling.BICUBIC))) / 255
        return ((values - self.mean) / self.deviation).permute(2, 0, 1)[None].to(self.device)

    def output(self, pixels: Tensor, interpolates: bool | None = None) -> Tensor:
        """The last layer: (tokens, F), (F, rows, columns) or (rows, columns, F)."""
        if interpolates is None:
            interpolates = _INTERPOLATE in inspect.signature(self.network.forward).parameters
        options = {_INTERPOLATE: True} if interpolates else {}
        hidden: Tensor = self.network(pixel_values=pixels, **options).last_hidden_state
        return hidden[0].cpu()

    def stated(self, *paths: str) -> Any:
        """The first of these attributes that the network has, or None."""
        for path in paths:
            with suppress(AttributeError):
                if value := attrgetter(path)(self.network):
                    return value
        return None

    def cell(self) -> int:
        """A transformer's patch size, or the usual stride of a network that gives a map."""
        patch = self.stated("config.patch_size")
        if not patch and (own := self.stated("timm_model.patch_embed.patch_size")):
            blank = self.pixels(Image.new("RGB", (1, 1)), self.own_size())
            patch = own if self.output(blank).dim() == 2 else None
        return int(np.max(patch or 32))

    def own_size(self) -> tuple[int, int]:
        """The width and height that it was built for."""
        size = self.stated("config.image_size", "timm_model.patch_embed.img_size")
        size = size or (self.stated("config.pretrained_cfg") or {}).get("input_size", 224)
        height, width = (size, size) if isinstance(size, int) else size[-2:]
        return width, height

    @cached_property
    def extra_tokens(self) -> tuple[int, int]:
        """How many tokens come before the patches, and how many after."""
        weights = [(n, w) for n, w in self.network.named_parameters() if "head." not in n]
        before, after = (
            sum(w.shape[:-1].numel() for name, w in weights if re.search(pattern, name))
            for pattern in (_LEADING, _TRAILING)
        )
        leads_with_mean = self.network.config.model_type == "dinov3_convnext"
        return before + leads_with_mean, after


def _feature_map(model: _Model, layout: str, picture: Image.Image) -> Tensor:
    """(rows, columns, F) of a convolutional network or a vision transformer."""
    if layout == "1":
        return _first_map(model, picture)
    size = _input_size(model, layout, picture)
    return _laid_out(model, layout, model.output(model.pixels(picture, size)), size)


def _first_map(model: _Model, picture: Image.Image) -> Tensor:
    """Layout 1, which must never change. It assumes the grid, and is wrong for some backbones."""
    config = model.network.config
    cell = getattr(config, "patch_size", None) or 32
    width, height = _fitted(picture, cell)
    rows, columns = height // cell, width // cell
    interpolates = config.model_type in ("vit", "deit", "beit")
    hidden = model.output(model.pixels(picture, (width, height)), interpolates)
    if hidden.dim() == 2:
        return hidden[-rows * columns :].view(rows, columns, -1)
    return hidden.permute(1, 2, 0)


def _fitted(picture: Image.Image, cell: int) -> tuple[int, int]:
    """A width and height in the picture's shape that are multiples of `cell`."""
    scale = _BACKBONE_SIDE / max(picture.size) / cell
    width, height = (max(1, round(side * scale)) * cell for side in picture.size)
    return width, height


def _input_size(model: _Model, layout: str, picture: Image.Image) -> tuple[int, int]:
    return model.own_size() if layout == _FIXED else _fitted(picture, int(layout[2:]))


def _laid_out(model: _Model, layout: str, hidden: Tensor, size: tuple[int, int]) -> Tensor:
    """(rows, columns, F), from the model's output for an input of this width and height."""
    if hidden.dim() == 3:
        is_last = model.stated("timm_model.output_fmt") == "NHWC"
        is_last |= hidden.size(2) == model.stated("timm_model.num_features") != hidden.size(0)
        return hidden if is_last else hidden.permute(1, 2, 0)
    (before, after), (width, height) = model.extra_tokens, size
    patches = hidden[before : len(hidden) - after]
    # A hierarchical transformer merges patches, so only their number tells how large they end up.
    cell = (width * height / max(1, len(patches))) ** 0.5 if layout == _FIXED else int(layout[2:])
    rows, columns = round(height / cell), round(width / cell)
    if hidden.dim() != 2 or len(patches) != rows * columns:
        raise ValueError(f"its output of shape {tuple(hidden.shape)} is no grid of patches")
    return patches.reshape(rows, columns, -1)


def _checked_map(model: _Model, layout: str, picture: Image.Image) -> Tensor:
    """The map, provided that it has the picture's shape and order."""
    width, height = size = _input_size(model, layout, picture)
    pixels = model.pixels(picture, size).requires_grad_()
    hidden = model.output(pixels)
    features = _laid_out(model, layout, hidden, size)
    rows, columns = features.shape[:2]
    if not 0.75 < (rows / columns) / (height / width) < 1.33:
        raise ValueError(f"its output of shape {tuple(hidden.shape)} is no map of the picture")
    if hidden.dim() == 2:  # tokens may be shuffled: the top right ones must depend on those pixels
        quarter = features[: rows // 2, columns // 2 :]
        weights = torch.randn(quarter.shape, generator=torch.Generator().manual_seed(0))
        (gradient,) = torch.autograd.grad(quarter, pixels, weights)
        shares = F.adaptive_avg_pool2d(gradient.square().sum(1), 2).flatten()
        is_local = shares[1] > 0.4 * shares.sum()  # about 0.8 when trained, and 0.25 by chance
        if not (is_local and hidden.allclose(model.output(pixels), atol=1e-4)):
            raise ValueError("its tokens do not follow the places in a picture")
    return features.detach()


def pool(features: Tensor, boxes: Tensor) -> Tensor:
    """(boxes, F): the map's cells, each weighed by how much of it a box covers."""

    def covered(start: Tensor, end: Tensor, cells: int) -> Tensor:
        start = start.clamp(0, 1 - 1e-3)[:, None] * cells
        end, edges = torch.maximum(end[:, None] * cells, start + 1e-3), torch.arange(cells)
        return F.normalize((end.minimum(edges + 1) - start.maximum(edges)).clamp(min=0), p=1)

    rows = covered(boxes[:, 1], boxes[:, 3], features.size(0))
    columns = covered(boxes[:, 0], boxes[:, 2], features.size(1))
    return F.normalize((rows[:, :, None] * columns[:, None]).flatten(1) @ features.flatten(0, 1))


def grid_cells(grids: Sequence[int]) -> np.ndarray:
    return np.array(
        [np.array([x, y, x + 1, y + 1]) / n for n in grids for y in range(n) for x in range(n)]
    )


def _detect(model: _Model, picture: Image.Image) -> np.ndarray:
    """The whole picture, then the boxes that are surest to hold an object."""
    width, height = (
        max(32, round(side * _DETECTOR_SIDE / max(picture.size))) for side in picture.size
    )
    found = model.network(pixel_values=model.pixels(picture, (width, height)))
    logits, classes = found.logits[0].cpu(), model.network.config.num_labels
    scores = logits.softmax(-1)[:, :classes] if logits.size(1) > classes else logits  # less "none"
    best = scores.amax(-1).argsort(descending=True, stable=True)[:_DETECTIONS]
    centres, sizes = found.pred_boxes[0].cpu()[best].chunk(2, -1)
    corners = torch.cat([centres - sizes / 2, centres + sizes / 2], -1).clamp(0, 1)
    return np.vstack([[0, 0, 1, 1], corners.numpy()])
