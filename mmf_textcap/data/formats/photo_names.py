"""Matches the names that annotations give photos with the names that they have elsewhere."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from mmf_textcap.data.formats.ocr_fields import parse_ocr
from mmf_textcap.data.formats.rows import Row, for_each_row
from mmf_textcap.data.records import photo_name
from mmf_textcap.errors import InputError
from mmf_textcap.structures import OcrToken


class NameIndex:
    """`train/a.jpg` finds `train_images/a.jpg`, and `a` does too, if nothing matches better."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = defaultdict(list)
        for name in dict.fromkeys(names):
            for form in {f"/{name}", *_forms(name)}:
                self._names[form].append(name)

    def find(self, *queries: str | None) -> str | None:
        for query in filter(None, queries):
            for form in (f"/{query}", *_forms(query)):
                if len(found := self._names.get(form, [])) > 1:
                    raise InputError(
                        f"{query} could be {found[0]} or {found[1]}. Give its whole path."
                    )
                if found:
                    return found[0]
        return None


def _forms(name: str) -> Iterator[str]:
    """From the most exact to the least."""
    parts = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").strip("/ ").split("/")
    yield from ("/".join(parts[start:]) for start in range(len(parts)))
    stem, _, suffix = parts[-1].rpartition(".")
    if stem and suffix.isalpha():
        yield stem


class OwnOcr:
    """The OCR tokens that a user brings, by image."""

    def __init__(self, files: Iterable[Path]) -> None:
        self.files = list(files)
        self._tokens: dict[str, list[OcrToken]] = {}

        def add(image_id: str, row: Row) -> None:
            tokens = parse_ocr(row)
            if tokens is None:
                raise InputError("has no ocr_tokens. Give the words in the image, or [] for none.")
            if self._tokens.setdefault(photo_name(row) or image_id, tokens) != tokens:
                raise InputError("repeats an image with other tokens. Give each one record.")

        for path in self.files:
            for_each_row(path, add)
        self._index = NameIndex(self._tokens)

    def of(self, *names: str | None) -> list[OcrToken]:
        if (name := self._index.find(*names)) is None:
            raise InputError(
                f"{next(filter(None, names))} is not in {', '.join(map(str, self.files))}. Add a "
                "record for it, with [] as ocr_tokens if it has no text."
            )
        return self._tokens[name]
