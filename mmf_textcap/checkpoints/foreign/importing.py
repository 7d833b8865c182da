"""Turns a checkpoint of M4C-Captioner or CNMT into a run folder."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import Tensor

from mmf_textcap.checkpoints.description import describe
from mmf_textcap.checkpoints.foreign.m4c_weights import CONFIDENCE_KEY, convert_m4c, infer_settings
from mmf_textcap.checkpoints.foreign.unpickling import read_foreign, setting
from mmf_textcap.checkpoints.reading import DESCRIPTION_KEY
from mmf_textcap.errors import InputError
from mmf_textcap.files import check_new_folder, new_folder
from mmf_textcap.inputs.settings import InputSettings, VectorSettings
from mmf_textcap.models.catalogue import make_plan
from mmf_textcap.models.m4c.network import M4CNetwork
from mmf_textcap.models.m4c.settings import M4CSettings
from mmf_textcap.structures import InputSpec
from mmf_textcap.text.vocabulary import Vocabulary

_EXPERIMENTS = {"l_m4c": "projects/l_m4c/m4c_bf.yaml", "l_cnmt": "projects/l_cnmt/cnmt_bf.yaml"}
_EXTRACTORS = {"defaults": "detectron-fc6", "caffe2": "detectron-fc6-caffe2"}
_SPELLING_SIZE = 300 + 604  # fastText and PHOC
_ABLATIONS = ("fasttext", "phoc", "frcn", "semantics", "bbox")


@dataclass(frozen=True)
class Imported:
    model: str
    weights: int  # how many tensors the checkpoint had
    features: str  # a key of _EXTRACTORS
    had_settings: bool


def import_checkpoint(
    path: Path, vocabulary_file: Path, out: Path, features: str | None
) -> Imported:
    """`features` overrules what the checkpoint says it was trained on."""
    check_new_folder(out)
    vocabulary, foreign = Vocabulary.read(vocabulary_file), read_foreign(path)
    stored_model, stored_data = _stored_sections(foreign.config)
    _check_recipe(stored_model, stored_data, path)
    heads = {key: setting(stored_model, key, "num_attention_heads") for key in ("mmt", "text_bert")}
    config = infer_settings(foreign.weights, heads, str(path))
    weights = convert_m4c(foreign.weights, config, str(path))
    if (words := len(weights["classifier.weight"])) != len(vocabulary):
        raise InputError(
            f"{path} knows {words:,} words, but {vocabulary_file} has {len(vocabulary):,}. "
            "Give the vocabulary that it was trained with."
        )

    model = "l_cnmt" if CONFIDENCE_KEY in foreign.weights else "l_m4c"
    stores = [setting(stored_data, key, "train", 0) for key in ("features", "image_features")]
    on_caffe2 = any(name in str(stores) for name in ("caffe2", "detectron_fix_100"))
    features = features or (
        "caffe2" if on_caffe2 or (config.merge_scores and not any(stores)) else "defaults"
    )
    data = _data_settings(stored_data)
    inputs = _inputs(weights, config, _EXTRACTORS[features], data["use_ocr"], path)
    plan = make_plan(model, network := asdict(config), _input_settings(data))
    state: dict[str, Any] = {
        f"network.{key}": value.float().clone() for key, value in weights.items()
    }
    state[DESCRIPTION_KEY] = describe(plan, inputs, vocabulary)

    del network["text_encoder"]["pretrained"]
    experiment = {
        "includes": [_EXPERIMENTS[model]]
        + ["configs/recipes/caffe2_features.yaml"] * (features == "caffe2"),
        "model_config": {model: network},
        "dataset_config": {"textcaps_ocr": data},
    }
    with new_folder(out) as folder:
        torch.save({"model": state}, folder / "best.ckpt")
        (folder / "config.yaml").write_text(yaml.safe_dump(experiment, sort_keys=False))
        vocabulary.write(folder / "vocabulary.txt")
    return Imported(model, len(foreign.weights), features, stored_model is not None)


def _input_settings(data: Mapping[str, Any]) -> InputSettings:
    limits = data.get("processors", {}).get("answer_processor", {}).get("params", {})
    vectors = VectorSettings("fasttext", data.get("word_vectors", "wiki.en.bin"))
    tokens = limits.get("max_length", InputSettings.ocr_tokens) * data["use_ocr"]
    return InputSettings(
        ocr_tokens=tokens, steps=limits.get("max_copy_steps"), word_vectors=vectors
    )


def _stored_sections(config: Any) -> tuple[Any, Any]:
    """The settings of the model and of its first data set, under MMF's names or Pythia's."""

    def section(kind: str, name: Any) -> Any:
        entries = setting(config, f"{kind}_config") or setting(config, f"{kind}_attributes")
        if not isinstance(entries, Mapping):
            return None
        return entries.get(str(name).split(",")[0], next(iter(entries.values())))

    return section("model", setting(config, "model")), section(
        "dataset", setting(config, "datasets")
    )


def _check_recipe(model: Any, data: Any, path: Path) -> None:
    """Refuse what the weights' shapes do not show, and this network would get wrong."""
    unusual = [f"remove_ocr_{x}" for x in _ABLATIONS if setting(model, "ocr", f"remove_ocr_{x}")]
    vectors = setting(data, "processors", "context_processor", "type") or "fasttext"
    unusual += [] if vectors in ("fasttext", "fasttext_ocr") else [f"the word vectors {vectors}"]
    if unusual:
        raise InputError(
            f"{path} was trained with {unusual[0]}, which cannot be imported. Give a checkpoint of "
            "M4C-Captioner or CNMT with fastText and all its OCR inputs."
        )


def _data_settings(stored: Any) -> dict[str, Any]:
    settings: dict[str, Any] = {"use_ocr": setting(stored, "use_ocr") is not False}
    vectors = setting(stored, "processors", "context_processor", "params", "model_file")
    if isinstance(vectors, str) and Path(vectors).name != "wiki.en.bin":
        settings["word_vectors"] = vectors.replace("${", r"\${")  # text, never an interpolation
    answers = setting(stored, "processors", "answer_processor", "params")
    limits = {key: setting(answers, key) for key in ("max_length", "max_copy_steps")}
    if limits := {key: value for key, value in limits.items() if isinstance(value, int)}:
        settings["processors"] = {"answer_processor": {"params": limits}}
    return settings


def _inputs(
    weights: Mapping[str, Tensor], config: M4CSettings, extractor: str, use_ocr: bool, path: Path
) -> InputSpec:
    inputs = InputSpec(
        vocabulary_size=len(weights["classifier.weight"]),
        extractor=extractor,
        object_size=weights["scene.object_appearance.fc7.weight"].size(-1),
        ocr_appearance_size=weights["scene.ocr_appearance.fc7.weight"].size(-1),
        spelling_size=_SPELLING_SIZE,
        word_vectors="fasttext",
        spelling_probe=[],
        has_object_boxes=True,
        has_ocr_boxes=True,
        has_confidence=config.confidence == "required",
        use_ocr=use_ocr,
        stored_boxes=False,  # MMF and CNMT take the annotations'
    )
    with torch.device("meta"):
        expected = M4CNetwork(config, inputs).state_dict()
    for key, own in expected.items():
        if own.shape != weights[key].shape:
            raise InputError(
                f"{path} gives {key} the shape {tuple(weights[key].shape)}, where M4C-Captioner "
                f"has {tuple(own.shape)}. Give a checkpoint of the unmodified model."
            )
    return inputs
