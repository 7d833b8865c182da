"""The feature extractor that needs no download: each region as a tiny picture."""

import numpy as np
from PIL import Image

NAME = "thumbnails-8"
SIDE = 8


def describe_regions(picture: Image.Image, boxes: np.ndarray) -> np.ndarray:
    """An RGB picture and boxes (regions, 4) as fractions -> (regions, 3 * 8 * 8) in [-1, 1]."""
    size = np.array(picture.size)
    corner = np.clip(boxes[:, :2] * size, 0, size - 1)
    pixels = np.hstack([corner, np.clip(boxes[:, 2:] * size, corner + 1, size)])
    crops = [picture.resize((SIDE, SIDE), Image.Resampling.BOX, tuple(box)) for box in pixels]
    return np.array(crops, np.float32).reshape(len(boxes), 3 * SIDE * SIDE) / 127.5 - 1
