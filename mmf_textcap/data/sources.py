"""Where a data set's splits come from. Their keys are explained in `configs/datasets/`."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from mmf_textcap.data.formats.dataset_folder import read_manifest, read_prepared
from mmf_textcap.data.formats.official import FC7_FILES, OfficialFiles, read_official
from mmf_textcap.data.scenes.generate import built_in_scenes
from mmf_textcap.data.split import Split
from mmf_textcap.errors import InputError
from mmf_textcap.files import locate
from mmf_textcap.parsing import Count, Text, Texts
from mmf_textcap.structures import CLASS_NAMES
from mmf_textcap.text.style import Style


@dataclass(frozen=True)
class OfficialSource:
    """Annotations and features in MMF's layout."""

    data_dir: Text
    annotations: dict[str, Texts]
    features: dict[str, Texts]
    extractor: str
    fc7_dirs: Texts

    def folder(self, cache: Path) -> Path:
        return Path(self.data_dir)

    def files(self, folder: Path, splits: Collection[str], with_fc7: bool) -> list[Path]:
        files = [path for s in splits for part in self._parts(s) for path in vars(part).values()]
        fc7 = self._fc7_folder() if with_fc7 else None
        return files + [fc7 / name for name in FC7_FILES if fc7]

    def read(self, folder: Path, split: str, with_fc7: bool) -> Split:
        found = read_official(self._parts(split), self.extractor)
        return replace(found, fc7_folder=self._fc7_folder() if with_fc7 else None)

    def style(self, folder: Path) -> Style:
        return Style()

    def _fc7_folder(self) -> Path | None:
        folders = list(map(Path, self.fc7_dirs))
        return next(iter([f for f in folders if (f / FC7_FILES[0]).exists()] + folders[-1:]), None)

    def _parts(self, split: str) -> list[OfficialFiles]:
        annotations = self.annotations[split]
        features = [pair.split(",") for pair in self.features[split]]
        if not annotations or [len(pair) for pair in features] != [2] * len(annotations):
            raise InputError(
                f'For each file of annotations.{split}, give one "OBJECT_STORE,OCR_STORE" in '
                f"features.{split}."
            )
        return [
            OfficialFiles(*(locate(path.strip(), self.data_dir) for path in (file, *pair)))
            for file, pair in zip(annotations, features, strict=True)
        ]


@dataclass(frozen=True)
class PreparedSource:
    """A folder from `textcap prepare`, or the built-in scenes."""

    root: Text | None
    scenes: dict[str, Count] | None
    without_pixels: Text | None

    def folder(self, cache: Path) -> Path:
        if self.root is not None:
            return Path(self.root).expanduser()
        if self.scenes:
            return built_in_scenes(cache / "mmf_textcap", self.scenes)
        raise InputError(
            "No data is named. Run `textcap prepare --train FILE --out DIR`, "
            "then add dataset_config.ocr_captions.root=DIR to this command."
        )

    def files(self, folder: Path, splits: Collection[str], with_fc7: bool) -> list[Path]:
        read_manifest(folder, splits)  # its messages say more than a list
        return []

    def read(self, folder: Path, split: str, with_fc7: bool) -> Split:
        own = read_prepared(folder, split)
        if split != "train" or self.without_pixels is None:
            return own
        more = read_prepared(Path(self.without_pixels).expanduser(), split)
        if (own.extractor == CLASS_NAMES, more.extractor == CLASS_NAMES) != (False, True):
            raise InputError(
                "Give root a folder that was prepared with --images, and without_pixels one that "
                "was not."
            )
        held_out = {entry.record.scene.image_id for entry in read_prepared(folder, "val").entries}
        if shared := held_out & {entry.record.scene.image_id for entry in more.entries}:
            raise InputError(
                f"{more.origin} holds {len(shared):,} validation images of {folder}, such as "
                f"{min(shared)}, which would inflate the scores. Remove them from one."
            )
        return replace(own, entries=own.entries + more.entries)

    def style(self, folder: Path) -> Style:
        return read_manifest(folder).style
