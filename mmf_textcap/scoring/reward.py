"""CIDEr-D as the reward of self-critical training."""

from collections.abc import Sequence

import numpy as np

from mmf_textcap.scoring.characters import spaced
from mmf_textcap.scoring.cider import cider
from mmf_textcap.scoring.ngrams import count_ngrams
from mmf_textcap.scoring.references import References

_END = "</S>"  # no token has capitals


class Reward:
    """The end of a caption counts as a word. Otherwise a model learns to end on "with a"."""

    def __init__(self, references: Sequence[Sequence[str]], by_character: bool = False) -> None:
        """The references of all training images, by which words are weighed."""
        self._by_character = by_character
        self._references = [list(map(self._ended, image)) for image in references]
        self._corpus = References(self._references)

    def __call__(self, images: Sequence[int], captions: Sequence[str]) -> np.ndarray:
        """Each caption's score against the references of its image. It is not multiplied by 100."""
        references = References([self._references[image] for image in images], self._corpus)
        counted = count_ngrams(list(map(self._ended, captions)), self._corpus.counted)
        return cider(counted, references, references.share(counted)).per_image / 100

    def _ended(self, caption: str) -> str:
        return f"{spaced(caption, self._by_character)} {_END}"
