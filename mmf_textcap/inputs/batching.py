"""From scenes and captions to the tensors of the models that copy words."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mmf_textcap.data.records import Record
from mmf_textcap.data.split import Split
from mmf_textcap.errors import InputError
from mmf_textcap.inputs.settings import VECTOR_READERS, InputSettings
from mmf_textcap.inputs.targets import Lesson, Seed, find_mentions, make_targets
from mmf_textcap.structures import Batch, InputSpec, Scene, Targets
from mmf_textcap.text.m4c_splitting import normalise_ocr, spelling_one_of
from mmf_textcap.text.tokeniser import Tokeniser
from mmf_textcap.text.traits import TRAITS, traits
from mmf_textcap.text.vocabulary import PAD, SPECIALS, Vocabulary
from mmf_textcap.text.word_features import WordFeatures

_PROBE_WORDS = ["the", "sign", "beer", "2020", "zqxv jk"]


class WordBatcher:
    def __init__(
        self, vocabulary: Vocabulary, spelling: Sequence[WordFeatures], limits: InputSettings
    ) -> None:
        self.tokeniser: Tokeniser = vocabulary
        self.vocabulary, self.spelling, self.limits = vocabulary, spelling, limits
        self.steps = limits.steps or vocabulary.style.steps
        is_given = limits.whole_tokens is not None
        self.whole_tokens = bool(limits.whole_tokens) if is_given else not vocabulary.is_m4c
        self._class_vectors: dict[str, np.ndarray] = {}

    def describe(self, split: Split) -> InputSpec:
        if len({entry.stores is None for entry in split.entries}) > 1:
            raise InputError(
                "This model cannot mix in records without_pixels. Remove that setting."
            )
        sample, vectors = self.batch([split.entries[0].load()]), self.limits.word_vectors
        return InputSpec(
            vocabulary_size=len(self.vocabulary),
            extractor=split.extractor,
            object_size=sample.object_features.size(1),
            ocr_appearance_size=sample.ocr_features.size(1),
            spelling_size=sample.ocr_spelling.size(1),
            word_vectors=next((k for k in VECTOR_READERS if vectors and k in vectors.kind), ""),
            spelling_probe=self._spelling_probe(),
            use_ocr=self.limits.ocr_tokens > 0,
            **asdict(split.fields),
        )

    def check(self, spec: InputSpec, origin: object) -> None:
        if not same_word_vectors(spec.spelling_probe, self._spelling_probe()):
            raise InputError(f"{origin} was trained with other word vectors. Give the right file.")

    def _spelling_probe(self) -> list[float]:
        probe = self._spell(_PROBE_WORDS)
        return (probe @ torch.linspace(-1, 1, probe.size(1))).tolist()

    def batch(self, scenes: Sequence[Scene]) -> Batch:
        texts = [scene.ocr_texts[: self.limits.ocr_tokens] for scene in scenes]
        words = [list(map(normalise_ocr, row)) for row in texts]
        tokens = [token for scene in scenes for token in scene.ocr[: self.limits.ocr_tokens]]
        objects = [self._object_features(scene) for scene in scenes]
        ocr_mask = _mask([len(row) for row in words], at_least=1)
        object_mask = _mask([len(rows) for rows in objects], at_least=0)
        described = [row for image in map(traits, texts, words) for row in image]
        return Batch(
            object_mask=object_mask,
            class_word_ids=self._class_word_ids(scenes, object_mask.size(1)),
            object_features=_join(objects, scenes),
            object_boxes=_join(list(map(_object_boxes, scenes, map(len, objects))), scenes),
            ocr_mask=ocr_mask,
            ocr_traits=torch.from_numpy(np.array(described, np.int64).reshape(-1, TRAITS)),
            ocr_spelling=self._spell([word for row in words for word in row]),
            ocr_features=_join(list(map(_ocr_features, scenes, map(len, words))), scenes),
            ocr_boxes=torch.tensor([t.box or (0.0,) * 4 for t in tokens]).float().view(-1, 4),
            ocr_confidence=torch.tensor([t.confidence or 0.0 for t in tokens]).view(-1, 1),
            ocr_word_ids=torch.tensor([self._word_ids(s, ocr_mask.size(1)) for s in scenes]),
        )

    def targets(
        self,
        records: Sequence[Record],
        captions: Sequence[Sequence[str]],
        seeds: Sequence[Seed] = (),
    ) -> Targets:
        lessons = [self._lesson(*pair) for pair in zip(records, captions, strict=True)]
        return make_targets(lessons, self.vocabulary, self.steps, seeds)

    def mentions(self, records: Sequence[Record]) -> Tensor:
        return find_mentions([self._lesson(record, []) for record in records], self.vocabulary)

    def named(self, scenes: Sequence[Scene], words: Sequence[str]) -> Tensor:
        """(B, M) bool: the OCR tokens that spell one of `words`, or a word of one."""
        is_named = spelling_one_of(words)
        rows = [list(map(is_named, scene.ocr_texts[: self.limits.ocr_tokens])) for scene in scenes]
        slots = max(1, *map(len, rows))
        return torch.tensor([row + [False] * (slots - len(row)) for row in rows])

    def _lesson(self, record: Record, captions: Sequence[str]) -> Lesson:
        return Lesson(captions, record.references, self._ocr_words(record.scene), self.whole_tokens)

    def _ocr_words(self, scene: Scene) -> list[str]:
        return self.vocabulary.ocr_keys(scene.ocr[: self.limits.ocr_tokens])

    def _spell(self, words: Sequence[str]) -> Tensor:
        """(words, spelling size): each kind of word feature at unit length."""
        return torch.cat([F.normalize(kind(words), dim=-1) for kind in self.spelling], -1)

    def _word_ids(self, scene: Scene, slots: int) -> list[int]:
        words = self._ocr_words(scene)
        own = range(len(self.vocabulary), len(self.vocabulary) + slots)
        ids = [self.vocabulary.ids.get(word, own[words.index(word)]) for word in words]
        ids = [i if word else PAD for word, i in zip(words, ids, strict=True)]
        return [*ids, *own[len(words) :]]

    def _class_word_ids(self, scenes: Sequence[Scene], slots: int) -> Tensor:
        """Only the first of an image's objects with one word has it."""
        ids = np.full((len(scenes), slots), PAD)
        for row, scene in zip(ids, scenes, strict=True):
            words = scene.class_words[:slots] if scene.object_features is None else []
            for word in set(words).difference(SPECIALS):
                row[words.index(word)] = self.vocabulary.ids.get(word, PAD)
        return torch.from_numpy(ids)

    def _object_features(self, scene: Scene) -> np.ndarray:
        if scene.object_features is not None:
            return scene.object_features[: self.limits.objects]
        names = scene.class_names[: self.limits.objects]
        for name in set(names) - self._class_vectors.keys():
            self._class_vectors[name] = self._spell(name.lower().split()).mean(0).numpy()
        if not names:
            return self._spell([]).numpy()
        return np.stack([self._class_vectors[name] for name in names])


def same_word_vectors(probe: Sequence[float], other: Sequence[float]) -> bool:
    return len(probe) == len(other) and np.allclose(probe, other, rtol=0, atol=1e-3)


def _object_boxes(scene: Scene, count: int) -> np.ndarray:
    if scene.object_boxes is None:
        return np.zeros((count, 4), np.float32)
    if len(scene.object_boxes) < count:
        raise InputError(
            f"Image {scene.image_id} has {count} objects but {len(scene.object_boxes)} boxes. "
            "Use the annotations that belong to these features."
        )
    return scene.object_boxes[:count]


def _ocr_features(scene: Scene, count: int) -> np.ndarray:
    """A row for each token. CNMT's extra tokens have none of their own, and get zeros."""
    if scene.ocr_features is None:
        return np.zeros((count, 0), np.float32)
    rows = scene.ocr_features[:count]
    return rows if len(rows) == count else np.pad(rows, ((0, count - len(rows)), (0, 0)))


def _join(arrays: Sequence[np.ndarray], scenes: Sequence[Scene]) -> Tensor:
    for array, scene in zip(arrays, scenes, strict=True):
        if array.shape[1] != arrays[0].shape[1]:
            raise InputError(
                f"Image {scene.image_id} has features of size {array.shape[1]}, and image "
                f"{scenes[0].image_id} of {arrays[0].shape[1]}. Use one extractor for all."
            )
    joined = torch.from_numpy(np.concatenate(arrays, dtype=np.float32))
    if not joined.sum().isfinite():
        pairs = zip(arrays, scenes, strict=True)
        if broken := next((own for array, own in pairs if not np.isfinite(array).all()), None):
            raise InputError(f"Image {broken.image_id} has NaN or infinite features. Redo them.")
    return joined


def _mask(counts: list[int], at_least: int) -> Tensor:
    return torch.arange(max(at_least, *counts)) < torch.tensor(counts)[:, None]
