"""A split of a data set: its records, each with the stores that hold its features."""

from dataclasses import dataclass, replace

from mmf_textcap.data.annotations import OptionalFields
from mmf_textcap.data.records import Record
from mmf_textcap.data.stores import FeatureStore
from mmf_textcap.structures import Scene

CLASS_NAMES = "class_names"  # the "extractor" of data without pixels


@dataclass(frozen=True, slots=True)
class Entry:
    record: Record
    stores: tuple[FeatureStore, FeatureStore] | None  # objects, OCR

    def load(self) -> Scene:
        if self.stores is None:
            return self.record.scene
        objects, ocr = (store.read(self.record) for store in self.stores)
        return replace(self.record.scene, object_features=objects, ocr_features=ocr)


@dataclass(frozen=True)
class Split:
    origin: str  # for messages
    entries: list[Entry]
    extractor: str
    fields: OptionalFields
