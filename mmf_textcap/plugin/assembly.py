"""Gets an experiment's files, and sets its model and data sets up, once for any trainer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from mmf.common.registry import registry
from mmf.utils.configuration import get_global_config
from omegaconf import OmegaConf

from mmf_textcap.errors import InputError, check_name
from mmf_textcap.inputs.settings import InputSettings, VectorSettings
from mmf_textcap.parsing import parse
from mmf_textcap.plugin.experiment import Experiment, parse_experiment
from mmf_textcap.plugin.processors import TextcapProcessor, get_files, parse_params
from mmf_textcap.plugin.schema import Part
from mmf_textcap.text.vocabulary import SPECIALS, Vocabulary
from mmf_textcap.text.word_features import phocs
from mmf_textcap.training.dataset import Serving
from mmf_textcap.training.setup import Setup, set_up
from mmf_textcap.training.start import Start


def current_setup() -> tuple[Experiment, Setup]:
    """The launcher's. Under another launcher, it comes from MMF's configuration as it stands."""
    if not registry.get("textcap_setup", no_warning=True):
        experiment = parse_experiment(get_global_config())
        named = experiment.sections.checkpoint.resume_file
        assemble(experiment, Start(Path(named) if named else None))
    return registry.get("textcap_setup")


def assemble(experiment: Experiment, start: Start, named_now: Collection[str] = ()) -> Setup:
    """`named_now` has the keys that the command line gave."""
    sections, source, data = experiment.sections, experiment.source, experiment.data
    cache, parts = Path(sections.env.cache_dir), _processors(experiment)
    folder, kinds = source.folder(cache), registry.mapping["processor_name_mapping"]
    ours = {
        r: kinds[p.type] for r, p in parts.items() if issubclass(kinds[p.type], TextcapProcessor)
    }
    params = {
        role: parse_params({"data_dir": folder, **(parts[role].params or {})}) for role in ours
    }
    files = {role: kind.files(params[role]) for role, kind in ours.items()}
    answers, words = params["answer_processor"], files.pop("answer_processor")["vocabulary"]
    these_words_only = any(key.endswith("answer_processor.params.vocab_file") for key in named_now)
    with_fc7 = experiment.abilities.uses_fc7 and not start.weights
    needed = [path for own in files.values() for path in own.values()]
    needed += [words] * (these_words_only or not start.weights)  # weights bring their own
    get_files(source.files(folder, sections.splits, with_fc7) + needed)

    vectors, spelling = None, []
    for role in (role for role in ("context_processor", "phoc_processor") if role in parts):
        kind, given = kinds[parts[role].type], parts[role].params or {}
        if role == "context_processor":
            vectors = _vector_settings(parts[role], folder)
        if parts[role].type in ("glove_ocr", "fasttext_ocr", "phoc_ocr"):
            spelling.append(
                vectors.load(cache) if vectors and role == "context_processor" else phocs
            )
        else:
            spelling.append(_ProcessorFeatures(kind(OmegaConf.create(given), data_dir=str(folder))))
    inputs = InputSettings(
        objects=data.max_features,
        ocr_tokens=answers.max_length * data.use_ocr,
        steps=answers.max_copy_steps,
        whole_tokens=answers.whole_tokens,
        phoc="phoc_processor" in parts,
        word_vectors=vectors,
    )
    style, only_predicts = source.style(folder), sections.evaluation.predict and not sections.trains
    seed = abs(experiment.config.training.seed or 0)
    setup = set_up(
        replace(experiment.plan, inputs=inputs),
        {split: source.read(folder, split, with_fc7) for split in sections.splits},
        Vocabulary.read(words, style) if words.is_file() else Vocabulary(SPECIALS, style),
        start,
        Serving(seed, data.captions_per_example, data.balance, with_targets=not only_predicts),
        spelling,
        these_words_only,
    )
    registry.register("textcap_setup", (experiment, setup))
    return setup


def _processors(experiment: Experiment) -> dict[str, Part]:
    where = f"dataset_config.{experiment.config.datasets}.processors"
    parts = {r: parse(Part, p, f"{where}.{r}") for r, p in experiment.data.processors.items() if p}
    if file := experiment.data.word_vectors:
        is_fasttext = file.lower().endswith(".bin")
        kind, key = ("fasttext_ocr", "model_file") if is_fasttext else ("glove_ocr", "vectors_file")
        parts["context_processor"] = Part(kind, {key: file})
    for role, part in parts.items():
        check_name(f"{where}.{role}.type", part.type, registry.mapping["processor_name_mapping"])
    if parts.get("answer_processor", Part("")).type != "copy_caption":
        raise InputError(f"{where}.answer_processor must have the type copy_caption.")
    if not parts.keys() & {"context_processor", "phoc_processor"}:
        raise InputError(f"{where} needs a context_processor or a phoc_processor.")
    return parts


def _vector_settings(part: Part, folder: Path) -> VectorSettings:
    """Our fastText gives what MMF's does, so weights that learnt from that can do without MMF."""
    name = "fasttext_ocr" if part.type == "fasttext" else part.type
    if name not in ("glove_ocr", "fasttext_ocr"):
        return VectorSettings(f"{name} of MMF")
    params = parse_params({"data_dir": folder, **(part.params or {})})
    return registry.get_processor_class(name).vector_settings(params)


@dataclass(frozen=True)
class _ProcessorFeatures:
    """Any processor that maps tokens to padded vectors, MMF's own included, as word features."""

    processor: Any

    def __call__(self, words: Sequence[str]) -> torch.Tensor:
        most = self.processor.max_length
        chunks = [list(words[start : start + most]) for start in range(0, len(words) or 1, most)]
        return torch.cat([self.processor({"tokens": c})["text"][: len(c)] for c in chunks])
