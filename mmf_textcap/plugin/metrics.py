"""Caption scores under names for `evaluation.metrics`, each over the whole split."""

import logging
import math
from dataclasses import fields
from typing import Any

from mmf.common.registry import registry
from mmf.modules.metrics import BaseMetric

from mmf_textcap.decoding.decoded import Decoded
from mmf_textcap.errors import InputError
from mmf_textcap.plugin.datasets import CaptionDataset, loaded_dataset
from mmf_textcap.scoring.anchors import anchor_accuracy, graph_f1
from mmf_textcap.scoring.java import JavaScoreError
from mmf_textcap.scoring.score import Score
from mmf_textcap.scoring.titles import JAVA, JAVA_SECONDS, TITLES
from mmf_textcap.structures import Caption

logger = logging.getLogger(__name__)
ANCHOR_METRICS = ("anchor_accuracy", "graph_f1")


class _CaptionMetric(BaseMetric):
    NAME: str

    def __init__(self) -> None:
        super().__init__(self.NAME)
        # MMF joins these across batches.
        self.required_params = ["example", *(member.name for member in fields(Decoded))]

    def calculate(self, sample_list: Any, model_output: Any) -> float:
        dataset = loaded_dataset(sample_list.dataset_name, sample_list.dataset_type)
        if dataset is None or not dataset.has_references:
            raise InputError(
                f"The {sample_list.dataset_type} split has no captions to score against. "
                "Use mmf_predict for it."
            )
        if "captions" not in model_output:  # spelt once, for all metrics
            by_example = dataset.captions(model_output)
            model_output["captions"] = [by_example[example] for example in range(len(dataset))]
        return self.score(dataset, model_output["captions"]).value

    def score(self, dataset: CaptionDataset, captions: list[list[Caption]]) -> Score:
        return dataset.score(captions, [self.NAME])[self.NAME]


class _JavaMetric(_CaptionMetric):
    def __init__(self, time_limit: float = JAVA_SECONDS) -> None:
        super().__init__()
        self.time_limit = float(time_limit)

    def calculate(self, sample_list: Any, model_output: Any) -> float:
        try:
            return super().calculate(sample_list, model_output)
        except JavaScoreError as error:
            logger.warning("%s The other scores are kept.", error)
            return math.nan

    def score(self, dataset: CaptionDataset, captions: list[list[Caption]]) -> Score:
        return dataset.score(captions, [self.NAME], self.time_limit)[self.NAME]


class _AnchorMetric(_CaptionMetric):
    def score(self, dataset: CaptionDataset, captions: list[list[Caption]]) -> Score:
        anchors, graphs = dataset.true_graphs
        if self.NAME == "anchor_accuracy":
            return anchor_accuracy([image[0].anchor for image in captions], anchors)
        return graph_f1([image[0].graph or [] for image in captions], graphs)


_KINDS = dict.fromkeys(TITLES, _CaptionMetric) | dict.fromkeys(JAVA, _JavaMetric)
for _name, _kind in (_KINDS | dict.fromkeys(ANCHOR_METRICS, _AnchorMetric)).items():
    registry.register_metric(_name)(type(_name, (_kind,), {"NAME": _name}))
