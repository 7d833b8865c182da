"""The one way from a photo to what a model sees, for training data and for captioning alike."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from mmf_textcap.errors import InputError
from mmf_textcap.structures import OcrToken, Scene, in_fractions
from mmf_textcap.vision.extractors import Extractor
from mmf_textcap.vision.photos import Photo


class SceneReader:
    def __init__(self, extractor: Extractor | None) -> None:
        """Without an extractor, scenes have text alone."""
        self.extractor = extractor

    @cached_property
    def ocr(self) -> Any:
        from mmf_textcap.vision.ocr import OcrEngine  # not loaded for those who bring their own

        return OcrEngine(torch.get_num_threads())

    def __call__(self, image_id: str, photo: Photo, ocr: Sequence[OcrToken] | None = None) -> Scene:
        """`ocr` replaces our own. Numbers are rounded as a prepared data set stores them."""
        tokens = self.ocr(photo.picture) if ocr is None else in_fractions(ocr, photo.size)
        if ocr and (lost := next(filter(_is_off_photo, tokens), None)):
            raise InputError(
                f"The box of {lost.text!r} lies outside {image_id}, which has {photo.size[0]} x "
                f"{photo.size[1]} pixels. Give boxes in its pixels, or as fractions of its size."
            )
        scene = Scene(image_id, list(map(_in_float32, tokens)))
        if self.extractor is None:
            return scene
        if any(token.box is None for token in tokens):
            raise InputError(f"The OCR tokens of {image_id} have no boxes. Give ocr_boxes too.")
        ocr_boxes = np.array([token.box for token in scene.ocr]).reshape(-1, 4)
        boxes, features = self.extractor(photo.picture, ocr_boxes)
        objects, words = np.split(features.astype(np.float16), [len(boxes)])
        return replace(
            scene,
            object_boxes=boxes.astype(np.float32),
            object_features=objects,
            ocr_features=words,
        )


def _is_off_photo(token: OcrToken) -> bool:
    """A box may overhang the photo. An empty one may lie on its edge."""
    x1, y1, x2, y2 = token.box or (0, 0, 1, 1)
    spans = (x1, x2), (y1, y2)
    return any((start < 0 and end <= 0) or (start >= 1 and end > 1) for start, end in spans)


def _in_float32(token: OcrToken) -> OcrToken:
    box: Any = token.box and tuple(np.float32(token.box).tolist())  # type: ignore[arg-type]
    confidence = token.confidence and float(np.float32(token.confidence))
    return OcrToken(token.text, box, confidence)
