"""The scores under names for `evaluation.metrics`, each over a whole split."""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mmf_textcap.inputs.targets import anchor_labels, graph_labels
from mmf_textcap.registry import register_metric
from mmf_textcap.scoring.anchor_scores import anchor_accuracy, graph_f1
from mmf_textcap.scoring.java import JavaScoreError
from mmf_textcap.scoring.titles import JAVA, JAVA_SECONDS, TITLES
from mmf_textcap.structures import Caption
from mmf_textcap.training.dataset import CaptionDataset

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluated:
    """A captioned split, in the order of `dataset.records`."""

    dataset: CaptionDataset
    captions: list[list[Caption]]  # each image's, the best first
    outputs: Mapping[str, Any]  # `example`, and the fields of `Decoded`
    losses: Mapping[str, float] = field(default_factory=dict)


Metric = Callable[[Evaluated], float]


class TextMetric:
    def __init__(self, name: str, /) -> None:
        self.name, self.time_limit = name, JAVA_SECONDS

    def __call__(self, evaluated: Evaluated) -> float:
        texts = [[caption.text for caption in image] for image in evaluated.captions]
        try:
            scores = evaluated.dataset.scorer.score(texts, [self.name], self.time_limit)
        except JavaScoreError as error:
            logger.warning("%s The other scores are kept.", error)
            return math.nan
        return scores[self.name].value


class JavaMetric(TextMetric):
    def __init__(self, name: str, /, time_limit: float = JAVA_SECONDS) -> None:
        self.name, self.time_limit = name, float(time_limit)


for _name in TITLES:
    register_metric(_name)(partial(JavaMetric if _name in JAVA else TextMetric, _name))


@register_metric("anchor_accuracy")
class AnchorAccuracy:
    needs_anchors = True

    def __call__(self, evaluated: Evaluated) -> float:
        labels = anchor_labels(evaluated.dataset.batcher.mentions(evaluated.dataset.records))
        true = [int(row.int().argmax()) if row.any() else None for row in labels]
        return anchor_accuracy([image[0].anchor for image in evaluated.captions], true).value


@register_metric("graph_f1")
class GraphF1:
    needs_anchors = True

    def __call__(self, evaluated: Evaluated) -> float:
        mentions = evaluated.dataset.batcher.mentions(evaluated.dataset.records)
        labels = graph_labels(mentions, anchor_labels(mentions))
        true = [row.nonzero()[:, 0].tolist() for row in labels]
        return graph_f1([image[0].graph or [] for image in evaluated.captions], true).value
