"""A trained model with all that it needs to caption: from a run folder, or an exported one."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from mmf_textcap.checkpoints.description import (
    DESCRIPTION_KEY,
    EXPORT_FILES,
    EXPORT_FORMAT_VERSION,
    SCALES,
    description_of,
    read_checkpoint,
    weights_file,
)
from mmf_textcap.errors import InputError
from mmf_textcap.files import check_new_folder, locate, new_folder, read_lines
from mmf_textcap.networks import int8
from mmf_textcap.networks.build import Network, build_network, fold_question, has_folded_question
from mmf_textcap.networks.config import from_plain
from mmf_textcap.networks.linear import multiply_in_int8
from mmf_textcap.resources import mmf_cache
from mmf_textcap.structures import InputSpec

_VECTOR_FILES = {
    "glove": ("vectors_file", "glove.6B.300d.txt"),
    "fasttext": ("model_file", "wiki.en.bin"),
}


@dataclass(frozen=True)
class TrainedModel:
    path: Path
    network: Network
    description: Mapping[str, Any]
    usage: dict[str, Any]  # decoding, limits, phoc and word_vectors, as in docs/photos.md

    def vectors_file(self, given: Path | None = None) -> Path:
        """Where the word vectors are on this machine."""
        vectors = self.usage["word_vectors"]
        stored = Path(vectors["file"]).expanduser()
        folders = [self.path.parent, self.path.parent.parent, mmf_cache(), Path()]
        places = [given] if given else [stored, *(folder / stored.name for folder in folders)]
        if found := next((place for place in places if place.is_file()), None):
            return found
        digest = f" (SHA-256 {vectors['sha256']})" if "sha256" in vectors else ""
        raise InputError(
            f"{self.path} needs the word vectors {given or stored.name}{digest}. Put them in its "
            f"folder or in {mmf_cache()}, or name them with --word-vectors."
        )


def load_trained(source: Path) -> TrainedModel:
    """`source` is a run folder, one of its checkpoints, or an exported folder."""
    path = weights_file(source)
    content = read_checkpoint(path)
    weights = content.get("model", content)
    description = description_of(weights, str(path))
    if "usage" not in content and "config" not in content:
        raise InputError(f"{path} holds weights without their settings. Give its run folder.")
    try:
        usage = content.get("usage") or _usage(content["config"], description)
        config = from_plain(description["model"], description["network"])
        with torch.device("meta"):
            network = build_network(
                config, InputSpec(**description["inputs"]), has_folded_question(weights)
            )
        tensors = {
            k.removeprefix("network."): v.clone()
            for k, v in weights.items()
            if k != DESCRIPTION_KEY
        }
        network.load_state_dict(tensors, assign=True)
    except (KeyError, TypeError, RuntimeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({str(error)[:200]}). Get it again.") from None
    if content.get("int8"):
        multiply_in_int8(network)
    return TrainedModel(path, network.eval(), description, usage)


def export(
    source: Path, out: Path, word_vectors: Path | None = None, in_int8: bool = False
) -> TrainedModel:
    check_new_folder(out)
    model = load_trained(source)
    usage = dict(model.usage)
    if (vectors := usage["word_vectors"]) and "sha256" not in vectors:
        with model.vectors_file(word_vectors).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        usage["word_vectors"] = vectors | {"file": Path(vectors["file"]).name, "sha256": digest}
    fold_question(model.network)
    summary = {
        "format_version": EXPORT_FORMAT_VERSION,
        "usage": usage,
        "weights": model.description,
    }
    tensors = {k: v.contiguous() for k, v in model.network.state_dict(prefix="network.").items()}
    for name in [name for name, tensor in tensors.items() if in_int8 and int8.suits(tensor)]:
        tensors[name], tensors[name + SCALES] = int8.rounded(tensors[name])
    with new_folder(out) as folder:
        weights, settings = (folder / name for name in EXPORT_FILES)
        settings.write_text(json.dumps(summary, indent=1) + "\n")
        save_file(tensors, weights)
        weights.chmod(settings.stat().st_mode)  # safetensors would keep it to its owner
    return TrainedModel(out / EXPORT_FILES[0], model.network, model.description, usage)


def _usage(config: Mapping[str, Any], description: Mapping[str, Any]) -> dict[str, Any]:
    """What a run's settings say about using its weights."""
    data = config["dataset_config"][config["datasets"]]
    processors = {
        role: node.get("params") or {} for role, node in data["processors"].items() if node
    }
    answers = processors["answer_processor"]
    decoding = config["model_config"][description["model"]]["decoding"]
    return {
        "decoding": {
            k: v for k, v in decoding.items() if k not in ("num_captions", "anchor_words")
        },
        "limits": {
            "objects": data.get("max_features", 100),
            "ocr_tokens": answers.get("max_length", 50) if data["use_ocr"] else 0,
            "steps": answers.get("max_copy_steps") or description["style"]["steps"],
        },
        "phoc": "phoc_processor" in processors,
        "word_vectors": _word_vectors(data, config.get("env", {}).get("cache_dir", "")),
    }


def _word_vectors(data: Mapping[str, Any], cache: str) -> dict[str, Any] | None:
    node = data["processors"].get("context_processor")
    params: Mapping[str, Any] = {}
    if file := data.get("word_vectors"):
        kind = "fasttext" if file.lower().endswith(".bin") else "glove"
    elif node:
        kind, params = node["type"].removesuffix("_ocr"), node.get("params") or {}
        if node["type"] not in ("glove_ocr", "fasttext_ocr", "fasttext"):
            raise InputError(f"The processor {node['type']} needs MMF. Train with one of ours.")
        file = params.get(*_VECTOR_FILES[kind])
    else:
        return None
    vectors: dict[str, Any] = {"kind": kind, "file": str(locate(file, cache))}
    if params.get("word_list"):
        vectors["only"] = read_lines(
            locate(params["word_list"], data.get("data_dir") or data["root"])
        )
    return vectors | {"unknown_value": params.get("unknown_value", 0)}
