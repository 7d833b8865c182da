"""MMF's view of a split: batches on the way in, EvalAI entries on the way out."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from mmf.common.registry import registry
from mmf.datasets.base_dataset import BaseDataset
from omegaconf import DictConfig
from torch import Tensor

from mmf_textcap.data.batching import Batcher, Limits
from mmf_textcap.data.records import Record
from mmf_textcap.data.split import Split
from mmf_textcap.decoding.decoded import Decoded
from mmf_textcap.errors import InputError
from mmf_textcap.plugin.settings import positive
from mmf_textcap.scoring.cider import NEEDS_CORPUS
from mmf_textcap.scoring.reward import Reward
from mmf_textcap.scoring.score import Score
from mmf_textcap.scoring.scorer import Scorer
from mmf_textcap.scoring.titles import JAVA_SECONDS
from mmf_textcap.structures import Caption
from mmf_textcap.text.targets import anchor_labels, graph_labels
from mmf_textcap.training.order import Key

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _ProcessorFeatures:
    """Any processor that maps tokens to padded vectors, MMF's own included, as word features."""

    processor: Any

    def __call__(self, words: Sequence[str]) -> Tensor:
        most = self.processor.max_length
        chunks = [list(words[start : start + most]) for start in range(0, len(words) or 1, most)]
        return torch.cat([self.processor({"tokens": c})["text"][: len(c)] for c in chunks])


class CaptionDataset(BaseDataset):
    """An example is an image: in training with one or a few of its captions, otherwise once."""

    def __init__(
        self,
        name: str,
        config: DictConfig,
        split_name: str,
        split: Split,
        processors: dict[str, Any],
        fc7_folder: Path | None,
    ) -> None:
        super().__init__(name, config, split_name)
        self.split, self.fc7_folder = split, fc7_folder
        answers = processors["answer_processor"]
        limits = Limits(
            objects=positive(config, "max_features", 100),
            ocr_tokens=answers.max_length if config.use_ocr else 0,
            steps=answers.max_copy_steps,
        )
        spelling = [
            processors[k] for k in ("context_processor", "phoc_processor") if k in processors
        ]
        features = list(map(_ProcessorFeatures, spelling))
        self.batcher = Batcher(answers.vocabulary, features, limits, answers.whole_tokens)
        lookup = type(processors.get("context_processor")).__name__.lower()  # ours or MMF's
        vectors = next((kind for kind in ("fasttext", "glove") if kind in lookup), "")
        self.inputs = self.batcher.describe(split, vectors)

        without = next((e.record for e in split.entries if not e.record.captions), None)
        run = self._global_config
        self.seed = abs(run.training.seed or 0)
        only_predicts = run.evaluation.predict and "train" not in run.run_type
        if without and split_name != "test" and not only_predicts:
            raise InputError(
                f"{split.origin}, image {without.scene.image_id} has no caption. "
                "Use images without captions as the test split."
            )
        self.has_references = without is None
        self.has_targets = self.has_references and not only_predicts
        if split_name == "train":
            self.examples = split.lessons(
                config.get("balance", False), positive(config, "captions_per_example", 1, 100)
            )
        else:
            self.examples = [(e, e.record.captions[:1]) for e in split.entries]
        if split_name == "train" and limits.steps < answers.vocabulary.style.steps:
            logger.warning("Captions are cut at max_copy_steps=%d words and signs.", limits.steps)

    def init_processors(self) -> None:
        """The builder has made them."""

    def __len__(self) -> int:
        return len(self.examples)

    def __getitems__(self, keys: Sequence[Key | int]) -> dict[str, Any]:
        """A whole batch, padded only to its longest member. MMF wraps it in a `SampleList`."""
        # MMF's own trainers ask by example alone.
        now = registry.get("current_epoch", 0, no_warning=True) * (self.dataset_type == "train")
        epochs, indices = zip(*(k if isinstance(k, tuple) else (now, k) for k in keys), strict=True)
        entries, captions = zip(*(self.examples[index] for index in indices), strict=True)
        samples: dict[str, Any] = {
            "example": torch.tensor(indices),
            "batch": self.batcher.batch([entry.load(self.split.stored_boxes) for entry in entries]),
        }
        if self.has_targets:
            seeds = [(self.seed, *key) for key in zip(epochs, indices, strict=True)]
            samples["targets"] = self.batcher.targets([e.record for e in entries], captions, seeds)
        return samples

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.__getitems__([index])

    @cached_property
    def records(self) -> list[Record]:
        """Of each example."""
        return [entry.record for entry, _ in self.examples]

    def mentions(self, examples: Sequence[int]) -> Tensor:
        """(B, C, M): the OCR tokens that each reference mentions."""
        if not self.has_references:
            raise InputError(
                f"An oracle needs captions, which {self.split.origin} lacks. Add them."
            )
        return self.batcher.mentions([self.records[example] for example in examples])

    def named(self, examples: Sequence[int], words: Sequence[str]) -> Tensor:
        """(B, M): the OCR tokens that spell one of `words`."""
        return self.batcher.named([self.records[example].scene for example in examples], words)

    @cached_property
    def true_graphs(self) -> tuple[list[int | None], list[list[int]]]:
        """Each example's most mentioned token, and that token's graph."""
        mentions = self.mentions(range(len(self)))
        anchors = anchor_labels(mentions)
        graphs = [row.nonzero()[:, 0].tolist() for row in graph_labels(mentions, anchors)]
        return [int(row.int().argmax()) if row.any() else None for row in anchors], graphs

    @cached_property
    def _scorer(self) -> Scorer:
        if len(self) == 1:
            logger.warning(NEEDS_CORPUS)
        records = self.records
        return Scorer([r.references for r in records], [r.scene.ocr_texts for r in records])

    def score(
        self, captions: list[list[Caption]], metrics: list[str], java_seconds: float = JAVA_SECONDS
    ) -> dict[str, Score]:
        texts = [[caption.text for caption in image] for image in captions]
        return self._scorer.score(texts, metrics, java_seconds)

    @cached_property
    def _reward(self) -> tuple[Reward, dict[int, int]]:
        """And each record's number in it."""
        records = [entry.record for entry in self.split.entries]
        numbers = {id(record): number for number, record in enumerate(records)}
        return Reward([record.references for record in records]), numbers

    def rewards(self, examples: Sequence[int], drawn: Decoded) -> Tensor:
        """(B, K): the CIDEr of each caption."""
        (reward, numbers), records = self._reward, [self.records[n] for n in examples]
        images = drawn.spell(self.batcher.vocabulary, [record.scene.ocr for record in records])
        owners = [numbers[id(r)] for r, image in zip(records, images, strict=True) for _ in image]
        texts = [caption.text for image in images for caption in image]
        return torch.from_numpy(reward(owners, texts)).view(len(records), -1)

    def captions(self, report: Mapping[str, Any]) -> dict[int, list[Caption]]:
        """The decoded captions of a report, by example."""
        examples = report["example"].tolist()
        decoded = Decoded(*(report[member.name] for member in fields(Decoded)))
        ocr = [self.records[example].scene.ocr for example in examples]
        return dict(zip(examples, decoded.spell(self.batcher.vocabulary, ocr), strict=True))

    def evalai_entry(self, example: int, caption: Caption) -> dict[str, Any]:
        record = self.records[example]
        return {
            "caption_id": example if record.caption_id is None else record.caption_id,
            "image_id": record.scene.image_id,
            "caption": caption.text,
            "pred_source": ["VOCAB" if w.ocr_index is None else "OCR" for w in caption.words],
        }

    def format_for_prediction(self, report: Any) -> list[dict[str, Any]]:
        """For MMF's own trainers, which write one file. Any further captions go into it."""
        return [
            self.evalai_entry(example, image[0])
            | ({"captions": list(map(asdict, image))} if len(image) > 1 else {})
            for example, image in self.captions(report).items()
        ]

    def on_prediction_end(self, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """In annotation order, though MMF's own trainers shuffle the validation split."""
        places = {record.scene.image_id: place for place, record in enumerate(self.records)}
        return sorted(entries, key=lambda entry: places[entry["image_id"]])


class UnusedSplit(BaseDataset):
    """Stands for a split that the run does not need. MMF wants all three, and none empty."""

    def init_processors(self) -> None:
        """It has none."""

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: int) -> Any:
        raise InputError(f"The {self.dataset_type} split is not loaded. Name it in run_type.")


def register_dataset(dataset: BaseDataset) -> None:
    registry.register(f"{dataset.dataset_name}_{dataset.dataset_type}_dataset", dataset)


def loaded_dataset(name: str, split: str) -> CaptionDataset | None:
    dataset = registry.get(f"{name}_{split}_dataset", no_warning=True)
    return dataset if isinstance(dataset, CaptionDataset) else None
