"""The registered models: `anchor_captioner`, `l_m4c` and `l_cnmt`."""

import logging
from collections.abc import Mapping
from typing import Any

from mmf.common.registry import registry
from mmf.models.base_model import BaseModel
from mmf.utils.configuration import get_global_config
from omegaconf import DictConfig
from torch import nn

from mmf_textcap.checkpoints.description import check_weights, describe
from mmf_textcap.checkpoints.pretrained import load_fc7, load_text_encoder
from mmf_textcap.data.official import read_fc7
from mmf_textcap.decoding.constraints import Constraints, DecodingConfig
from mmf_textcap.decoding.greedy import greedy
from mmf_textcap.errors import InputError
from mmf_textcap.networks.anchor import AnchorNetwork
from mmf_textcap.networks.config import AnchorConfig, M4CConfig, NetworkConfig
from mmf_textcap.networks.m4c import M4CNetwork
from mmf_textcap.plugin.datasets import CaptionDataset, loaded_dataset
from mmf_textcap.plugin.settings import starts_afresh, typed
from mmf_textcap.resources import shipped

logger = logging.getLogger(__name__)


class CaptionModel(BaseModel):
    NAME: str
    SETTINGS: type[NetworkConfig]
    NETWORK: type[M4CNetwork | AnchorNetwork]

    @classmethod
    def config_path(cls) -> str:
        return str(shipped(f"configs/models/{cls.NAME}.yaml"))

    def build(self) -> None:
        where = f"model_config.{self.NAME}"
        settings: Any = typed(self.SETTINGS, self.config, where)
        decoding = typed(DecodingConfig, self.config.decoding, f"{where}.decoding")
        dataset = self._dataset()
        if not dataset.inputs.has_confidence:
            self._without_confidence(settings, dataset)
        vocabulary = dataset.batcher.vocabulary
        self.network = self.NETWORK(settings, dataset.inputs)
        self.constraints = Constraints(decoding, vocabulary)
        self.max_steps = dataset.batcher.limits.steps
        self.description = describe(self.NAME, settings, dataset.inputs, vocabulary)
        self.is_trained = False

        self.finetuned: list[nn.Module] = list(self.network.scene.fc7_layers())
        if folder := dataset.fc7_folder:
            load_fc7(self.network.scene, *read_fc7(folder), str(folder))
        if isinstance(self.network, M4CNetwork) and self.network.question:
            self.finetuned.append(self.network.question)
            if (name := settings.text_encoder.pretrained) and starts_afresh():
                load_text_encoder(self.network.question, settings.text_encoder, name)

    def forward(self, sample_list: Any) -> dict[str, Any]:
        """Teacher-forced scores where there are targets, and captions when evaluating."""
        batch = sample_list["batch"]
        if self.training:
            self.is_trained = True
            return {"teacher_forced": self.network(batch, sample_list["targets"])}
        if not self.is_trained:
            raise InputError(f"{self.NAME} has no trained weights. Set checkpoint.resume_file.")
        state: Any = self.network.prefill(batch)
        output: dict[str, Any] = {}
        if "targets" in sample_list:  # the validation loss shares the captions' encoding
            output["teacher_forced"] = self.network.teacher_force(state, sample_list["targets"])
        decoded = greedy(self.network, state, batch.ocr_word_ids, self.constraints, self.max_steps)
        return {**output, "indices": decoded.indices, "scores": decoded.scores}

    def get_optimizer_parameters(self, config: DictConfig) -> list[dict[str, Any]]:
        slow = [parameter for module in self.finetuned for parameter in module.parameters()]
        slow_ids = set(map(id, slow))
        return [
            {"params": [p for p in self.parameters() if id(p) not in slow_ids]},
            {"params": slow, "lr": config.optimizer.params.lr * self.config.finetune_lr_scale},
        ]

    def get_extra_state(self) -> dict[str, Any]:
        return self.description

    def set_extra_state(self, state: Any) -> None:
        """`load_state_dict` has checked it."""

    def load_state_dict(self, state_dict: Mapping[str, Any], *_: Any, **__: Any) -> Any:
        """Always strict, whatever MMF asks for."""
        origin = get_global_config("checkpoint.resume_file") or "The checkpoint"
        check_weights(state_dict, self.state_dict(), origin)
        self.is_trained = True
        return nn.Module.load_state_dict(self, state_dict)

    def _dataset(self) -> CaptionDataset:
        """One of the run's splits, all of which must offer the same inputs."""
        name = get_global_config("datasets")
        splits = [d for split in ("train", "val", "test") if (d := loaded_dataset(name, split))]
        if not splits:
            raise InputError(f"{self.NAME} needs datasets=textcaps_ocr or datasets=ocr_captions.")
        for other in splits[1:]:
            for key, value in vars(splits[0].inputs).items():
                if value != (theirs := getattr(other.inputs, key)):
                    raise InputError(
                        f"{splits[0].split.origin} has {key}={value}, but {other.split.origin} "
                        f"has {theirs}. Use splits of one data set."
                    )
        return splits[0]

    def _without_confidence(self, settings: NetworkConfig, dataset: CaptionDataset) -> None:
        if settings.confidence == "required":
            raise InputError(
                f"{dataset.split.origin} has no ocr_confidence, which {self.NAME} needs. Use "
                "CNMT's annotations (linked from https://github.com/wzk1015/CNMT), or set "
                f"model_config.{self.NAME}.confidence=never."
            )
        if settings.confidence == "if_present":
            logger.warning(
                "%s has no OCR confidences, so %s goes without.", dataset.split.origin, self.NAME
            )


@registry.register_model("anchor_captioner")
class AnchorCaptioner(CaptionModel):
    NAME, SETTINGS, NETWORK = "anchor_captioner", AnchorConfig, AnchorNetwork


@registry.register_model("l_m4c")
class LightM4C(CaptionModel):
    NAME, SETTINGS, NETWORK = "l_m4c", M4CConfig, M4CNetwork


@registry.register_model("l_cnmt")
class LightCNMT(CaptionModel):
    """The same network as `l_m4c`; its YAML turns on confidence and the repetition mask."""

    NAME, SETTINGS, NETWORK = "l_cnmt", M4CConfig, M4CNetwork
