"""The registered models: `anchor_captioner`, `l_m4c` and `l_cnmt`."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from mmf.common.registry import registry
from mmf.models.base_model import BaseModel
from mmf.utils.configuration import get_global_config
from omegaconf import DictConfig, OmegaConf
from torch import Tensor, nn
from torch.nn import functional as F

from mmf_textcap.checkpoints.description import check_weights, describe, read_weights
from mmf_textcap.checkpoints.pretrained import encode_words, load_fc7, load_text_encoder
from mmf_textcap.checkpoints.vocabularies import with_vocabulary_of
from mmf_textcap.data.formats.official import read_fc7
from mmf_textcap.decoding.config import DecodingConfig
from mmf_textcap.decoding.decoder import Decoder
from mmf_textcap.errors import InputError
from mmf_textcap.networks.build import build_network, core_of, has_folded_question
from mmf_textcap.networks.config import AnchorConfig, M4CConfig, NetworkConfig
from mmf_textcap.networks.embeddings import EmptyQuestion
from mmf_textcap.networks.m4c import M4CNetwork
from mmf_textcap.plugin.datasets import CaptionDataset, loaded_dataset
from mmf_textcap.plugin.settings import starts_afresh, typed
from mmf_textcap.resources import shipped
from mmf_textcap.structures import CLASS_NAMES

logger = logging.getLogger(__name__)


class CaptionModel(BaseModel):
    NAME: str
    SETTINGS: type[NetworkConfig]

    @classmethod
    def config_path(cls) -> str:
        return str(shipped(f"configs/models/{cls.NAME}.yaml"))

    @classmethod
    def settings(cls, node: DictConfig) -> tuple[AnchorConfig | M4CConfig, DecodingConfig]:
        where = f"model_config.{cls.NAME}"
        if isinstance(words := node.decoding.get("anchor_words"), str):
            node = cast(DictConfig, OmegaConf.merge(node, {"decoding": {"anchor_words": [words]}}))
        if odd := [word for word in words or [] if type(word) not in (str, int)]:
            raise InputError(
                f"{where}.decoding.anchor_words: YAML reads one as {odd[0]}. Quote it."
            )
        decoding = typed(DecodingConfig, node.decoding, f"{where}.decoding")
        return cast(AnchorConfig | M4CConfig, typed(cls.SETTINGS, node, where)), decoding

    def build(self) -> None:
        settings, decoding = self.settings(self.config)
        dataset, *others = self._datasets()
        self._check_data(settings, dataset)
        if dataset.inputs.extractor != CLASS_NAMES:
            settings = replace(settings, copy_classes=False)
        for split in (dataset, *others):
            if split.dataset_type != "train" and decoding.anchor_words:
                _check_named(decoding.anchor_words, split)
        vocabulary, limits = dataset.batcher.vocabulary, dataset.batcher.limits
        start = get_global_config("checkpoint.resume_file")
        is_folded = bool(start) and has_folded_question(read_weights(Path(start)))
        self.network = build_network(settings, dataset.inputs, is_folded)
        self.decoder = Decoder(decoding, vocabulary, limits.steps, decoding.shows_anchors)
        self.description = describe(self.NAME, settings, dataset.inputs, vocabulary)
        self.is_oracle = bool(settings.proposal and settings.proposal.is_oracle)
        self.is_trained = False
        if self.is_oracle:
            logger.warning(
                "ORACLE: this model reads the references of each image that it captions."
            )

        core = core_of(self.network)
        self.finetuned: list[nn.Module] = list(core.scene.fc7_layers())
        if folder := dataset.fc7_folder:
            load_fc7(core.scene, *read_fc7(folder), str(folder))
        if isinstance(core, M4CNetwork) and isinstance(settings, M4CConfig):
            self.finetuned += filter(None, [core.question, core.word_table])
            text = settings.text_encoder
            if (
                isinstance(core.question, EmptyQuestion)
                and text
                and text.pretrained
                and starts_afresh()
            ):
                load_text_encoder(core.question, text, text.pretrained)
                if core.word_table:
                    table = encode_words(vocabulary.words, text.layers, text.pretrained)
                    core.word_table.load_state_dict({"weight": table})

    def forward(self, sample_list: Any) -> dict[str, Any]:
        """Teacher-forced scores where there are targets, and captions when evaluating."""
        batch, network = sample_list["batch"], cast(Any, self.network)
        dataset: Any = loaded_dataset(sample_list["dataset_name"], sample_list["dataset_type"])
        examples, device = sample_list["example"].tolist(), batch.ocr_mask.device
        if self.training:
            self.is_trained, targets = True, sample_list["targets"]
            encoding = network.prefill(batch, targets.mentions_by_image())
            return {
                "teacher_forced": network.teacher_force(encoding, targets),
                "rollout": partial(self._rollout, encoding, dataset, examples),
            }
        if not self.is_trained:
            raise InputError(f"{self.NAME} has no trained weights. Set checkpoint.resume_file.")
        mentions = dataset.mentions(examples).to(device) if self.is_oracle else None
        encoding, output = network.prefill(batch, mentions), {}
        if "targets" in sample_list:  # the validation loss shares the captions' encoding
            output["teacher_forced"] = network.teacher_force(encoding, sample_list["targets"])
        words = self.decoder.config.anchor_words
        named = dataset.named(examples, words).to(device) if words else None
        decoded = self.decoder(network, encoding, named)
        if slots := decoded.graphs.size(2):  # MMF joins batches only if they are equally wide
            spare = max(0, dataset.batcher.limits.ocr_tokens - slots)
            decoded = replace(decoded, graphs=F.pad(decoded.graphs, (0, spare)))
        return output | vars(decoded)

    def _rollout(
        self, encoding: Any, dataset: CaptionDataset, examples: list[int], count: int
    ) -> tuple[Tensor, Tensor]:
        """The log-probabilities and the rewards (B, K) of sampled captions."""
        drawn = self.decoder.sample(self.network, encoding, count)
        return drawn.scores, dataset.rewards(examples, drawn).to(drawn.scores)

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
        if "train" in get_global_config("run_type") and get_global_config("checkpoint.reset.all"):
            state_dict = with_vocabulary_of(self.state_dict(), state_dict, origin)
        check_weights(state_dict, self.state_dict(), origin)
        self.is_trained = True
        return nn.Module.load_state_dict(self, state_dict)

    def _datasets(self) -> list[CaptionDataset]:
        """The run's splits, all of which must offer the same inputs."""
        name = get_global_config("datasets")
        splits = [d for split in ("train", "val", "test") if (d := loaded_dataset(name, split))]
        if not splits:
            raise InputError(f"{self.NAME} needs datasets=textcaps_ocr, coco_ocr or ocr_captions.")
        for other in splits[1:]:
            for key, value in vars(splits[0].inputs).items():
                if value != (theirs := getattr(other.inputs, key)):
                    raise InputError(
                        f"{splits[0].split.origin} has {key}={value}, but {other.split.origin} "
                        f"has {theirs}. Use splits of one data set."
                    )
        return splits

    def _check_data(self, settings: AnchorConfig | M4CConfig, dataset: CaptionDataset) -> None:
        origin, inputs, proposal = dataset.split.origin, dataset.inputs, settings.proposal
        if proposal and proposal.needs_boxes and not inputs.has_ocr_boxes:
            raise InputError(
                f"{origin} has no OCR boxes, which anchor={proposal.anchor} with "
                f"graph={proposal.graph} needs. Give ocr_normalized_boxes, or use other rules."
            )
        if not inputs.has_confidence and settings.confidence == "required":
            raise InputError(
                f"{origin} has no ocr_confidence, which {self.NAME} needs. Use "
                "CNMT's annotations (linked from https://github.com/wzk1015/CNMT), or set "
                f"model_config.{self.NAME}.confidence=never."
            )
        if not inputs.has_confidence and settings.confidence == "if_present":
            logger.warning("%s has no OCR confidences, so %s goes without.", origin, self.NAME)


def _check_named(words: list[str], dataset: CaptionDataset) -> None:
    having = int(dataset.named(range(len(dataset)), words).any(1).sum())
    if not having:
        raise InputError(
            f"No image of {dataset.split.origin} has an OCR token among the anchor_words, such as "
            f"{words[0]!r}. Spell them as the OCR does."
        )
    logger.info(
        "%d of %d %s images have a named anchor; the others get their best one.",
        *(having, len(dataset), dataset.dataset_type),
    )


@registry.register_model("anchor_captioner")
class AnchorCaptioner(CaptionModel):
    NAME, SETTINGS = "anchor_captioner", AnchorConfig


@registry.register_model("l_m4c")
class LightM4C(CaptionModel):
    NAME, SETTINGS = "l_m4c", M4CConfig


@registry.register_model("l_cnmt")
class LightCNMT(CaptionModel):
    """The same network as `l_m4c`; its YAML turns on confidence and the repetition mask."""

    NAME, SETTINGS = "l_cnmt", M4CConfig
