"""What our weights say about themselves, so that they never load into the wrong model.

The description is plain data, stored in the state dictionary beside the tensors.
"""

import math
import pickle
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from mmf_textcap.errors import InputError
from mmf_textcap.files import read_json
from mmf_textcap.networks.config import NetworkConfig
from mmf_textcap.networks.int8 import Rounded
from mmf_textcap.structures import CLASS_NAMES, InputSpec
from mmf_textcap.text.style import Style
from mmf_textcap.text.vocabulary import Vocabulary

FORMAT_VERSION = 4
EXPORT_FORMAT_VERSION = 2
EXPORT_FILES = ("model.safetensors", "model.json")
SCALES = ".scales"  # after the name of an exported matrix in int8
DESCRIPTION_KEY = "_extra_state"  # torch's name for a module's plain data
# Settings that trained weights do not depend on.
_FREE_SETTINGS = (
    "dropout",
    "initial_word_score",
    "spelling_swap",
    "spelling_dropout",
    "training_graph",
    "pretrained",
    "confidence",
    "has_confidence",
)


def describe(
    model: str, config: NetworkConfig, inputs: InputSpec, vocabulary: Vocabulary
) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "model": model,
        "network": asdict(config),
        "inputs": asdict(inputs),
        "vocabulary": vocabulary.words,
        "style": asdict(vocabulary.style),
    }


def vocabulary_of(description: Mapping[str, Any]) -> Vocabulary:
    return Vocabulary(description["vocabulary"], Style(**description["style"]))


def weights_file(source: Path) -> Path:
    """The weights of a run folder or an exported one. Any other path stands for itself."""
    if not source.is_dir():
        return source
    exported = source / EXPORT_FILES[0]
    return exported if exported.exists() else source / "best.ckpt"


def read_weights(path: Path) -> Mapping[str, Any]:
    """The state dictionary of a checkpoint or an export. Tensors are mapped, not read."""
    content = read_checkpoint(path)
    return content.get("model", content)


def read_checkpoint(path: Path, mmap: bool = True) -> Mapping[str, Any]:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a checkpoint, such as RUN/best.ckpt.")
    if path.suffix == ".safetensors":
        return _read_export(path)
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=mmap)
    except (RuntimeError, pickle.UnpicklingError, EOFError, OSError):
        content = None
    if not isinstance(content, Mapping):
        raise InputError(
            f"{path} is cut short, is not a checkpoint, or holds Python objects, which are never "
            "loaded. Give another checkpoint, such as one in RUN/models, as checkpoint.resume_file."
            " For MMF's and CNMT's, use `textcap import`."
        )
    return content


def _read_export(path: Path) -> Mapping[str, Any]:
    summary = read_json(path.with_name(EXPORT_FILES[1]))
    try:
        if summary["format_version"] > EXPORT_FORMAT_VERSION:
            raise InputError(f"{path} was exported by a later release. Upgrade mmf_textcap.")
        tensors = load_file(path)
        in_int8 = [name for name, tensor in tensors.items() if tensor.dtype == torch.int8]
        for name in in_int8:
            tensors[name] = Rounded(tensors[name], tensors.pop(name + SCALES)).restored()
        weights = {**tensors, DESCRIPTION_KEY: summary["weights"]}
        return {"model": weights, "usage": summary["usage"], "int8": bool(in_int8)}
    except (SafetensorError, KeyError, TypeError, RuntimeError):
        raise InputError(f"{path} or its {EXPORT_FILES[1]} is damaged. Export it again.") from None


def description_of(
    weights: Mapping[str, Any], origin: str, model: str = "a model of ours"
) -> Mapping[str, Any]:
    """In the current format. `model` is what the weights were wanted for."""
    stored = weights.get(DESCRIPTION_KEY)
    if not isinstance(stored, Mapping) or "format_version" not in stored:
        is_m4c = any("ocr_ptr_net." in key for key in weights)
        owner = "MMF's m4c_captioner" if is_m4c else "a model from outside mmf_textcap"
        remedy = ", or convert it with `textcap import`" * (is_m4c and model != "anchor_captioner")
        raise InputError(
            f"{origin} is for {owner}, not for {model}. Give a run of {model}{remedy}."
        )
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError(f"{origin} was written by a later release. Upgrade mmf_textcap.")
    return _upgraded(stored)


def check_model(weights: Mapping[str, Any], model: str, origin: str) -> None:
    """Refuse weights of another model, or in a format that this release does not know."""
    if (stored := description_of(weights, origin, model))["model"] != model:
        raise InputError(
            f"{origin} is for {stored['model']}, not for {model}. "
            f"Use a config from projects/{stored['model']}/."
        )


def check_weights(weights: Mapping[str, Any], own: Mapping[str, Any], origin: str) -> None:
    """Refuse `weights` unless they fit the model whose state dictionary is `own`."""
    wanted = own[DESCRIPTION_KEY]
    check_model(weights, wanted["model"], origin)
    stored = description_of(weights, origin)
    # Imported weights have no probe of their word vectors, so there the kind has to do.
    vague = "word_vectors" if stored["inputs"]["spelling_probe"] else "spelling_probe"
    inputs = {key: value for key, value in stored["inputs"].items() if key != vague}
    differences = [
        *_differences(stored["network"], wanted["network"]),
        *_differences(inputs, wanted["inputs"]),
    ]
    if stored["vocabulary"] != wanted["vocabulary"]:
        differences.append("another vocabulary than vocab_file")
    if not differences and (keys := sorted(weights.keys() ^ own.keys())):
        side = "this model lacks" if keys[0] in weights else "are missing"
        differences.append(f"weights that {side}: {', '.join(keys[:4])}")
    if differences:
        raise InputError(
            f"{origin} does not fit this experiment. It has {'; '.join(differences)}. "
            "Repeat the training run's settings, or pass config=RUN/config.yaml."
        )


def _upgraded(description: Mapping[str, Any]) -> Mapping[str, Any]:
    """Earlier versions lack settings; these values describe the networks that they could hold."""
    network, inputs = dict(description["network"]), dict(description["inputs"])
    if description["format_version"] < 2:
        if description["model"] == "anchor_captioner":
            network |= {"anchor": "learnt", "graph": "rnn"}
        else:
            text = network["text_encoder"] and {**network["text_encoder"], "question_length": 2}
            network |= {"text_encoder": text, "word_embedding": "classifier", "proposal": None}
        inputs["word_vectors"] = ""  # unknown, but the probe tells
    if description["format_version"] < 3:
        network |= dict.fromkeys(["token_traits", "reading_order", "copy_classes"], False)
    if description["format_version"] < 4:
        network["copy_classes"] &= inputs["extractor"] == CLASS_NAMES
        inputs["stored_boxes"] = False
    return {
        "style": asdict(Style()),
        **description,
        "format_version": FORMAT_VERSION,
        "network": network,
        "inputs": inputs,
    }


def same_word_vectors(probe: Sequence[float], other: Sequence[float]) -> bool:
    return all(math.isclose(a, b, abs_tol=1e-3) for a, b in zip(probe, other, strict=True))


def _differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> Iterator[str]:
    for key, old in stored.items():
        new = wanted[key]
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            yield from (f"{key}.{text}" for text in _differences(old, new))
        elif key == "spelling_probe":
            if not same_word_vectors(old, new):
                yield "other word vectors"
        elif key not in _FREE_SETTINGS and old != new:
            yield f"{key}={old} where this has {new}"
