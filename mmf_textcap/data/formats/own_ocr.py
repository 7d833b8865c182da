"""The OCR tokens that a user brings with `--ocr`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from mmf_textcap.data.formats.fields import Row
from mmf_textcap.data.formats.ocr_fields import parse_ocr
from mmf_textcap.data.formats.photo_names import NameIndex, full_path, parts_of
from mmf_textcap.data.formats.row_files import RowFile
from mmf_textcap.data.records import Record
from mmf_textcap.errors import InputError
from mmf_textcap.structures import OcrToken


class OwnOcr:
    def __init__(self, files: Iterable[Path]) -> None:
        self.files = list(files)
        self._origin = ", ".join(map(str, self.files))
        self._tokens: dict[str, list[OcrToken]] = {}  # by the record's name
        self._records: dict[str, str] = {}  # the name of each image's record

        def add(image_id: str, photo: str | None, row: Row) -> None:
            tokens = parse_ocr(row)
            if tokens is None:
                raise InputError("has no ocr_tokens. Give the words in the image, or [] for none.")
            if self._tokens.setdefault(photo or image_id, tokens) != tokens:
                raise InputError("repeats an image with other tokens. Give each one record.")

        for path in self.files:
            RowFile(path).for_each(add)

    def match(self, photos: Mapping[str, str]) -> None:
        """Give each record to at most one of `photos`, which has the path of each image id."""
        ids = {photo: image_id for image_id, photo in photos.items()}
        index, self._records = NameIndex(ids), {}
        # Of several records for a photo, its exact path counts, or else the longest.
        for name in sorted(self._tokens, key=lambda n: (n not in ids, -len(parts_of(n)))):
            try:
                image_id = name if name in photos else ids.get(index.find(name) or "")
            except InputError as problem:
                raise InputError(f"{self._origin}: {problem}") from None
            if image_id is None or (best := self._records.setdefault(image_id, name)) in ids:
                continue
            is_shortened = parts_of(best)[1:][-len(parts_of(name)) :] == parts_of(name)
            if not is_shortened and self._tokens[best] != self._tokens[name]:
                raise InputError(
                    f"{self._origin}: {best} and {name} could both be {image_id}. Keep one."
                )

    def give(self, records: Iterable[Record], photos: Mapping[str, str]) -> None:
        """Put these tokens in the place of the records' own."""
        self.match(photos)
        for record in records:
            record.scene = replace(record.scene, ocr=self.of(record.scene.image_id))

    def match_files(self, photos: Iterable[object]) -> None:
        """For photos whose ids are their paths."""
        self.match({str(photo): full_path(str(photo)) for photo in photos})

    def of(self, image_id: str) -> list[OcrToken]:
        if image_id not in self._records:
            raise InputError(
                f"{image_id} is not in {self._origin}. Add a record with that name, and with [] "
                "as ocr_tokens if it has no text."
            )
        return self._tokens[self._records[image_id]]
