"""Processors that can stand in for MMF's own. docs/processors.md lists their parameters."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import torch
from mmf.common.registry import registry
from mmf.datasets.processors.processors import BaseProcessor
from mmf.utils.text import VocabDict

from mmf_textcap.data.download.missing import ensure_files
from mmf_textcap.errors import InputError
from mmf_textcap.files import locate, read_lines
from mmf_textcap.hub import from_hub
from mmf_textcap.plugin.settings import known_downloads, mmf_cache, own_cache, positive
from mmf_textcap.text import targets, vocabulary
from mmf_textcap.text.fasttext import FastTextVectors
from mmf_textcap.text.glove import GloVeVectors
from mmf_textcap.text.style import MAX_STEPS, Style
from mmf_textcap.text.word_features import WordVectors, phocs

Params = Mapping[str, Any]
_OWN_PARAMETERS = (
    "max_copy_steps max_length max_seq_length model_file model_name unknown_value vectors_file "
    "vocab_file whole_tokens word_list"
)
# MMF passes data_dir, and YAML that swaps in one of ours keeps the parameters of the one replaced.
_MMF_PARAMETERS = (
    "context_preprocessor data_dir download_initially mask_probability num_answers preprocessor "
    "style tokenizer_config vocab"
)


def check_parameters(params: Params) -> None:
    for name in params.keys() - {*_OWN_PARAMETERS.split(), *_MMF_PARAMETERS.split()}:
        nearest = get_close_matches(name, _OWN_PARAMETERS.split(), n=1, cutoff=0)[0]
        raise InputError(f"{name} is not a parameter of a processor. The nearest is {nearest}.")


class TextcapProcessor(BaseProcessor):
    """Takes its parameters from YAML, from a dictionary or as keywords."""

    DEFAULT_LENGTH = 50

    def __init__(self, config: Params | None = None, **keywords: Any) -> None:
        params = {**keywords, **(config or {})}
        check_parameters(params)
        self.max_length = positive(params, "max_length", self.DEFAULT_LENGTH)
        files = self.files(params)
        if not all(path.exists() for path in files.values()):
            ensure_files(list(files.values()), known_downloads())
        self.load(params, files)

    @classmethod
    def files(cls, params: Params) -> dict[str, Path]:
        """What must be on disk, so that a data set can ask for all of its files at once."""
        return {}

    def load(self, params: Params, files: dict[str, Path]) -> None:
        pass

    def _tokens(self, item: Params) -> list[str]:
        tokens = item.get("tokens") if isinstance(item, Mapping) else None
        if tokens is None or isinstance(tokens, str):
            raise InputError(f'{type(self).__name__} takes {{"tokens": ["a", "list"]}}.')
        return list(tokens[: self.max_length])

    def _output(self, tokens: list[str], rows: torch.Tensor) -> dict[str, Any]:
        return {
            "text": torch.nn.functional.pad(rows, (0, 0, 0, self.max_length - len(rows))),
            "tokens": tokens + ["<pad>"] * (self.max_length - len(tokens)),
            "length": torch.tensor(len(tokens)),
        }


@registry.register_processor("glove_ocr")
class GloVeOCRProcessor(TextcapProcessor):
    @classmethod
    def files(cls, params: Params) -> dict[str, Path]:
        files = {"vectors": locate(params.get("vectors_file", "glove.6B.300d.txt"), mmf_cache())}
        if params.get("word_list"):
            files["words"] = locate(params["word_list"], params.get("data_dir", ""))
        return files

    def load(self, params: Params, files: dict[str, Path]) -> None:
        table = GloVeVectors(files["vectors"], own_cache() / "vectors")
        only = frozenset(read_lines(files["words"])) if "words" in files else None
        self.vectors = WordVectors(table, only, float(params.get("unknown_value", 0)))

    def __call__(self, item: Params) -> dict[str, Any]:
        tokens = self._tokens(item)
        return self._output(tokens, self.vectors(tokens))


@registry.register_processor("fasttext_ocr")
class FastTextOCRProcessor(TextcapProcessor):
    @classmethod
    def files(cls, params: Params) -> dict[str, Path]:
        return {"model": locate(params.get("model_file", "wiki.en.bin"), mmf_cache())}

    def load(self, params: Params, files: dict[str, Path]) -> None:
        self.vectors = WordVectors(FastTextVectors(files["model"], own_cache() / "vectors"))

    def __call__(self, item: Params) -> dict[str, Any]:
        tokens = self._tokens(item)
        return self._output(tokens, self.vectors(tokens))


@registry.register_processor("phoc_ocr")
class PhocOCRProcessor(TextcapProcessor):
    def __call__(self, item: Params) -> dict[str, Any]:
        tokens = self._tokens(item)
        return self._output(tokens, phocs(tokens))


@registry.register_processor("ocr_confidence")
class OCRConfidenceProcessor(TextcapProcessor):
    def __call__(self, item: Params) -> dict[str, Any]:
        tokens, confidences = self._tokens(item), item.get("confidences", ())
        if len(confidences) != len(item["tokens"]) or not all(0 <= c <= 1 for c in confidences):
            raise InputError(
                f'ocr_confidence got {len(item["tokens"])} tokens and the "confidences" '
                f"{list(confidences)}. Give one number from 0 to 1 for each token."
            )
        return self._output(
            tokens, torch.tensor([[float(c)] for c in confidences[: self.max_length]]).view(-1, 1)
        )


@registry.register_processor("distilbert_text")
class DistilBertTextProcessor(TextcapProcessor):
    """Word pieces. It also gives `bert_tokenizer`'s outputs, and like it does not pad `tokens`."""

    def load(self, params: Params, files: dict[str, Path]) -> None:
        name = params.get("model_name", "distilbert/distilbert-base-cased")
        self.tokenizer = from_hub("AutoTokenizer", name)
        self.max_length = positive(params, "max_seq_length", self.max_length)

    def __call__(self, item: Params) -> dict[str, Any]:
        text = item["text"] if "text" in item else " ".join(self._tokens(item))
        pieces = self.tokenizer(
            text, padding="max_length", truncation=True, max_length=self.max_length
        )
        ids, mask = torch.tensor(pieces["input_ids"]), torch.tensor(pieces["attention_mask"])
        return {
            "text": ids,
            "tokens": pieces.tokens()[: mask.sum()],
            "length": mask.sum(),
            "input_ids": ids,
            "input_mask": mask,
            "segment_ids": torch.zeros_like(ids),
            "lm_label_ids": torch.full_like(ids, -1),
        }

    def get_vocab_size(self) -> int:
        return len(self.tokenizer)


@registry.register_processor("copy_caption")
class CopyCaptionProcessor(TextcapProcessor):
    """Holds the vocabulary. Called, it gives a caption's targets in `m4c_caption`'s form."""

    PAD_IDX, BOS_IDX = vocabulary.PAD, vocabulary.START
    EOS_IDX, UNK_IDX = vocabulary.END, vocabulary.UNKNOWN

    @classmethod
    def files(cls, params: Params) -> dict[str, Path]:
        if not params.get("vocab_file"):
            raise InputError("copy_caption needs vocab_file, a file with one word per line.")
        return {"vocabulary": locate(params["vocab_file"], params.get("data_dir", ""))}

    def load(self, params: Params, files: dict[str, Path]) -> None:
        style = params.get("style") or Style()
        self.vocabulary = vocabulary.Vocabulary.read(files["vocabulary"], style)
        given = {key: value for key, value in params.items() if value is not None}
        self.max_copy_steps = positive(given, "max_copy_steps", style.steps, most=MAX_STEPS)
        self.whole_tokens = bool(given.get("whole_tokens", not self.vocabulary.is_m4c))
        self.answer_vocab = VocabDict.__new__(VocabDict)  # MMF's view of the same words
        self.answer_vocab.word_list = self.vocabulary.words
        self.answer_vocab._build()

    def get_true_vocab_size(self) -> int:
        return len(self.vocabulary)

    def get_vocab_size(self) -> int:
        return len(self.vocabulary) + self.max_length

    def __call__(self, item: Params) -> dict[str, Any]:
        previous = torch.zeros(self.max_copy_steps, dtype=torch.long)
        if not item.get("answers"):
            return {"sampled_idx_seq": None, "train_prev_inds": previous}
        lesson = targets.Lesson(item["answers"][:1], [], self._tokens(item), self.whole_tokens)
        taught = targets.make_targets([lesson], self.vocabulary, self.max_copy_steps)
        sources = targets.choose_sources(taught, taught.word_slots.any(1), len(self.vocabulary))
        chosen = sources.chosen[0]
        previous[: len(chosen)] = sources.previous[0]
        scores = torch.zeros(self.max_copy_steps, self.get_vocab_size())
        scores[torch.arange(len(chosen)), chosen] = 1
        scores[0, sources.first[sources.first != self.PAD_IDX]] = 1
        return {
            "answers": item["answers"],
            "answers_scores": scores,
            "sampled_idx_seq": tuple(chosen[chosen != self.EOS_IDX].tolist()),
            "train_prev_inds": previous,
            "train_loss_mask": (torch.arange(self.max_copy_steps) < len(chosen)).float(),
        }
