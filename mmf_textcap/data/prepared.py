"""The folder that `textcap prepare` and the built-in scenes write. See docs/data.md."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from mmf_textcap.data.annotations import OptionalFields, optional_fields, read_annotations
from mmf_textcap.data.records import Record, to_row
from mmf_textcap.data.split import CLASS_NAMES, Entry, Split
from mmf_textcap.data.stores import PackedStore
from mmf_textcap.errors import InputError
from mmf_textcap.files import new_folder, read_json
from mmf_textcap.text.vocabulary import Vocabulary

FORMAT_VERSION = 1
MANIFEST = "dataset.json"
VOCABULARY = "vocabulary.txt"


def write_prepared(
    root: Path, splits: Mapping[str, Sequence[Record]], vocabulary: Vocabulary, extractor: str
) -> None:
    """Write a new folder. Unless `extractor` is CLASS_NAMES, the scenes carry their features."""
    manifest = {
        "format_version": FORMAT_VERSION,
        "extractor": extractor,
        "fields": asdict(optional_fields(splits)),
        "images": {name: len(records) for name, records in splits.items()},
    }
    with new_folder(root) as folder:
        for name, records in splits.items():
            rows = ",\n".join(json.dumps(to_row(record)) for record in records)
            (folder / f"{name}.json").write_text(f'{{"data": [\n{rows}\n]}}\n')
            if extractor != CLASS_NAMES:
                for kind in ("object_features", "ocr_features"):
                    arrays = [getattr(record.scene, kind) for record in records]
                    np.save(folder / f"{name}_{kind}.npy", np.concatenate(arrays, dtype=np.float16))
        vocabulary.write(folder / VOCABULARY)
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


def read_manifest(root: Path, splits: Iterable[str]) -> tuple[str, OptionalFields]:
    """The folder's extractor and optional fields, provided that it has these splits."""
    if not (root / MANIFEST).is_file():
        raise InputError(f"{root} has no {MANIFEST}. Give the --out folder of `textcap prepare`.")
    manifest = read_json(root / MANIFEST)
    try:
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(f"{root} was prepared by a later release. Upgrade mmf_textcap.")
        for name in splits:
            if name not in manifest["images"]:
                raise InputError(f"{root} has no {name} split. Prepare it with --{name} FILE.")
        return manifest["extractor"], OptionalFields(**manifest["fields"])
    except (KeyError, TypeError):
        raise InputError(f"{root / MANIFEST} is damaged. Prepare the data again.") from None


def read_prepared(root: Path, name: str) -> Split:
    extractor, fields = read_manifest(root, [name])
    annotations = root / f"{name}.json"
    records = read_annotations(annotations)
    stores = None
    if extractor != CLASS_NAMES:
        scenes = [record.scene for record in records]
        ids = [scene.image_id for scene in scenes]
        objects = [0 if s.object_boxes is None else len(s.object_boxes) for s in scenes]
        stores = (
            PackedStore(root / f"{name}_object_features.npy", ids, objects),
            PackedStore(root / f"{name}_ocr_features.npy", ids, [len(s.ocr) for s in scenes]),
        )
    return Split(str(annotations), [Entry(r, stores) for r in records], extractor, fields)
