"""The fixed vocabulary, and the way from output indices back to a caption."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from mmf_textcap.errors import InputError
from mmf_textcap.files import read_lines
from mmf_textcap.structures import Caption, OcrToken, Word
from mmf_textcap.text.tokens import join_words, normalise_ocr, split_caption

SPECIALS = ["<pad>", "<s>", "</s>", "<unk>"]
PAD, START, END, UNKNOWN = range(4)


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self.ids = {word: index for index, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    @classmethod
    def read(cls, path: Path) -> Self:
        words = read_lines(path)
        if words[: len(SPECIALS)] != SPECIALS:
            raise InputError(
                f"{path} is not a caption vocabulary. Give one word per line, "
                f"the first four being {' '.join(SPECIALS)}."
            )
        repeated, count = Counter(words).most_common(1)[0]
        if count > 1:
            raise InputError(f"{path} lists {repeated!r} {count} times. Keep one of them.")
        return cls(words)

    @classmethod
    def build(
        cls, images: Iterable[tuple[Sequence[str], Sequence[OcrToken]]], min_images: int
    ) -> Self:
        """From each image's captions and OCR tokens, the words that `min_images` images need.

        A word that can be copied from an image does not count there, so names stay out and
        the model learns to read them.
        """
        counts: Counter[str] = Counter()
        for captions, ocr in images:
            written = {word for caption in captions for word in split_caption(caption)}
            counts.update(written - {normalise_ocr(token.text) for token in ocr})
        frequent = [word for word, count in counts.items() if count >= min_images]
        return cls(SPECIALS + sorted(frequent, key=lambda word: (-counts[word], word)))

    def write(self, path: Path) -> None:
        path.write_text("\n".join(self.words) + "\n", encoding="utf-8")

    def spell(self, indices: Iterable[int], ocr: Sequence[OcrToken]) -> Caption:
        """The caption that output indices stand for, up to the first `</s>`."""
        words = []
        for index in indices:
            if index == END:
                break
            if index < len(self):
                words.append(Word(self.words[index], None))
            else:
                slot = index - len(self)
                words.append(Word(normalise_ocr(ocr[slot].text), slot))
        return Caption(join_words(word.text for word in words), words)
