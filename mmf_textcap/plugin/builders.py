"""The data set builders `textcaps_ocr`, `coco_ocr` and `ocr_captions`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmf.common.registry import registry
from mmf.datasets.base_dataset import BaseDataset
from mmf.datasets.base_dataset_builder import BaseDatasetBuilder
from mmf.utils.configuration import get_global_config
from omegaconf import DictConfig, OmegaConf

from mmf_textcap.data.download.missing import ensure_files
from mmf_textcap.data.formats.dataset_folder import read_manifest, read_prepared
from mmf_textcap.data.formats.official import FC7_FILES, OfficialFiles, read_official
from mmf_textcap.data.scenes.generate import built_in_scenes
from mmf_textcap.data.split import Split
from mmf_textcap.errors import InputError, check_name
from mmf_textcap.files import locate
from mmf_textcap.plugin.datasets import CaptionDataset, UnusedSplit, register_dataset
from mmf_textcap.plugin.processors import CopyCaptionProcessor, TextcapProcessor, check_parameters
from mmf_textcap.plugin.settings import (
    known_downloads,
    needed_splits,
    own_cache,
    positive,
    starting_weights,
    starts_afresh,
)
from mmf_textcap.resources import shipped
from mmf_textcap.text.style import Style


class CaptionBuilder(BaseDatasetBuilder):
    NAME: str

    def __init__(self) -> None:
        super().__init__(self.NAME)
        self.splits = needed_splits(get_global_config("run_type"))

    @classmethod
    def config_path(cls) -> str:
        return str(shipped(f"configs/datasets/{cls.NAME}.yaml"))

    def data_dir(self, config: DictConfig) -> Path:
        raise NotImplementedError

    def read(self, config: DictConfig, split: str) -> Split:
        raise NotImplementedError

    def style(self, config: DictConfig) -> Style:
        return Style()

    def files(self, config: DictConfig) -> list[Path]:
        return []

    def fc7_folder(self, config: DictConfig) -> Path | None:
        return None

    def build(self, config: DictConfig, dataset_type: str = "train") -> None:
        """Get the files of every split and processor together, so that one message lists all."""
        positive(config, "max_features", 100)
        files = self.files(config)
        for _, kind, params in self._processors(config):
            if issubclass(kind, TextcapProcessor):
                check_parameters(params)
                files += kind.files({"data_dir": self.data_dir(config), **params}).values()
        ensure_files(files, known_downloads())

    def load(self, config: DictConfig, dataset_type: str = "train") -> BaseDataset:
        if dataset_type in self.splits:
            style, start = self.style(config), starting_weights()
            if start:  # they keep what they learnt, and a new run widens it
                learnt, run = Style(**start["style"]), get_global_config()
                is_new = "train" in run.run_type and run.checkpoint.reset.all
                style = learnt.widened(style) if is_new else learnt
            processors = {
                role: kind(params, data_dir=str(self.data_dir(config)), style=style)
                for role, kind, params in self._processors(config)
            }
            split, fc7 = self.read(config, dataset_type), self.fc7_folder(config)
            split = replace(split, stored_boxes=not start or start["inputs"]["stored_boxes"])
            dataset = CaptionDataset(self.NAME, config, dataset_type, split, processors, fc7)
        else:
            dataset = UnusedSplit(self.NAME, config, dataset_type)
        register_dataset(dataset)
        return dataset

    def update_registry_for_model(self, config: DictConfig) -> None:
        """Models look up the registered data sets instead."""

    def _processors(self, config: DictConfig) -> Iterator[tuple[str, type, Any]]:
        chosen = {role: node for role, node in config.processors.items() if node}
        if vectors := config.get("word_vectors"):
            is_fasttext = str(vectors).lower().endswith(".bin")
            chosen["context_processor"] = {
                "type": "fasttext_ocr" if is_fasttext else "glove_ocr",
                "params": {"model_file" if is_fasttext else "vectors_file": vectors},
            }
        where = f"dataset_config.{self.NAME}.processors"
        if "answer_processor" not in chosen or not {"context_processor", "phoc_processor"} & {
            *chosen
        }:
            raise InputError(f"{where} needs answer_processor, and context_ or phoc_processor.")
        for role, node in chosen.items():
            known = registry.mapping["processor_name_mapping"]
            check_name(f"{where}.{role}.type", node.get("type"), known)
            kind = known[node["type"]]
            if role == "answer_processor" and not issubclass(kind, CopyCaptionProcessor):
                raise InputError(f"{where}.{role} must have the type copy_caption.")
            yield role, kind, node.get("params") or OmegaConf.create()


@registry.register_builder("textcaps_ocr")
class TextCapsOcrBuilder(CaptionBuilder):
    """TextCaps in MMF's official layout."""

    NAME = "textcaps_ocr"

    def data_dir(self, config: DictConfig) -> Path:
        return Path(config.data_dir)

    def read(self, config: DictConfig, split: str) -> Split:
        return read_official(self._parts(config, split), config.extractor)

    def files(self, config: DictConfig) -> list[Path]:
        parts = [part for split in self.splits for part in self._parts(config, split)]
        files = [path for part in parts for path in vars(part).values()]
        if folder := self.fc7_folder(config):
            files += [folder / name for name in FC7_FILES]
        return files

    def fc7_folder(self, config: DictConfig) -> Path | None:
        folders = [Path(folder) for folder in _as_list(config.fc7_dirs)]
        size = get_global_config(f"model_config.{get_global_config('model')}.fc7_size")
        if not (folders and size and starts_afresh()):
            return None
        return next((f for f in folders if (f / FC7_FILES[0]).exists()), folders[-1])

    def _parts(self, config: DictConfig, split: str) -> list[OfficialFiles]:
        annotations = _as_list(config.annotations[split])
        features = [pair.split(",") for pair in _as_list(config.features[split])]
        if not annotations or [len(pair) for pair in features] != [2] * len(annotations):
            raise InputError(
                f"dataset_config.{self.NAME}: for each file of annotations.{split}, give one "
                f'"OBJECT_STORE,OCR_STORE" in features.{split}.'
            )
        return [
            OfficialFiles(*(locate(path.strip(), config.data_dir) for path in (file, *pair)))
            for file, pair in zip(annotations, features, strict=True)
        ]


@registry.register_builder("coco_ocr")
class CocoOcrBuilder(TextCapsOcrBuilder):
    """COCO's Karpathy split with OCR, which MMF publishes in the same layout."""

    NAME = "coco_ocr"


@registry.register_builder("ocr_captions")
class OcrCaptionsBuilder(CaptionBuilder):
    """A folder from `textcap prepare`, or the built-in scenes."""

    NAME = "ocr_captions"

    def data_dir(self, config: DictConfig) -> Path:
        if config.root is not None:
            return Path(str(config.root)).expanduser()
        if config.scenes:
            return built_in_scenes(own_cache(), config.scenes)
        raise InputError(
            "No data is named. Run `textcap prepare --train FILE --out DIR`, "
            "then add dataset_config.ocr_captions.root=DIR to this command."
        )

    def files(self, config: DictConfig) -> list[Path]:
        read_manifest(self.data_dir(config), self.splits)  # its messages say more than a list
        return []

    def read(self, config: DictConfig, split: str) -> Split:
        return read_prepared(self.data_dir(config), split)

    def style(self, config: DictConfig) -> Style:
        return read_manifest(self.data_dir(config)).style


def _as_list(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value or [])
