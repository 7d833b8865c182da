"""What decoding needs to know of a model's words."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from mmf_textcap.structures import Caption, OcrToken


class Tokeniser(Protocol):
    start: int  # the index that a decoder reads first
    end: int  # the one that ends a caption, and pads it

    def spell(
        self, indices: Iterable[int], ocr: Sequence[OcrToken], common: Collection[str] | None = None
    ) -> Caption:
        """The caption that output indices stand for, up to the first `end`.

        Given the `common` words, it is alt text: with the photo's capitals, and one at the start.
        """
