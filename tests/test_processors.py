import re
import shutil
import ssl
from pathlib import Path

import pytest
import torch
from mmf.common.registry import registry
from mmf.utils.build import build_processors
from omegaconf import OmegaConf
from transformers import AutoTokenizer

import mmf_textcap
from benchmarks.vector_files import write_fasttext, write_glove
from mmf_textcap.errors import InputError
from mmf_textcap.text.vocabulary import SPECIALS
from tests.commands import fresh_mmf, script
from tests.conftest import NO_SERVER

DISTILBERT = "distilbert/distilbert-base-cased"


def from_yaml(kind, **params):
    config = OmegaConf.create({"it": {"type": kind, "params": params}})
    return build_processors(config, data_dir=str(Path.cwd()))["it"]


@pytest.mark.parametrize(
    ("kind", "size"),
    [("glove_ocr", 4), ("fasttext_ocr", 5), ("phoc_ocr", 604), ("ocr_confidence", 1)],
)
@pytest.mark.parametrize("tokens", [[], ["a", "b"], ["a", "b", "a", "b"]])
def test_outputs_follow_mmfs_conventions(kind, size, tokens):
    write_glove(Path("v.txt"), ["a", "b"], 4)
    write_fasttext(Path("v.bin"), ["a", "b"], 5)
    processor = from_yaml(kind, max_length=3, vectors_file="v.txt", model_file="v.bin")
    output = processor({"tokens": tokens, "confidences": [0.5] * len(tokens)})
    length = min(3, len(tokens))
    assert output["text"].shape == (3, size)
    assert output["text"].any(1).tolist() == [True] * length + [False] * (3 - length)
    assert output["tokens"] == [*tokens, "<pad>", "<pad>", "<pad>"][:3]
    assert torch.equal(output["length"], torch.tensor(length))


def test_glove_with_a_word_list_equals_mmfs_glove(data, monkeypatch):
    monkeypatch.setattr(ssl, "_create_default_https_context", None)  # torchtext replaces it
    monkeypatch.setenv("MMF_CACHE_DIR", str(Path.cwd()))
    shutil.copy(data / "vectors/test_glove.txt", "glove.6B.50d.txt")  # so nothing is downloaded
    Path("list.txt").write_text("the\nand\nnotinglove\n")
    tokens = {"tokens": ["the", "of", "and", "notinglove", "neither"]}
    vocab = {"vocab_file": "list.txt", "embedding_name": "glove.6B.50d"}
    with fresh_mmf():
        theirs = from_yaml("glove", max_length=7, vocab=vocab)
    ours = from_yaml(
        "glove_ocr",
        max_length=7,
        vectors_file="glove.6B.50d.txt",
        word_list="list.txt",
        unknown_value=0.3,
    )
    torch.testing.assert_close(ours(tokens)["text"], theirs(tokens)["text"])


@pytest.mark.parametrize("confidences", [{}, {"confidences": [1]}, {"confidences": [0.5, 80]}])
def test_confidences_are_never_invented(confidences):
    with pytest.raises(InputError, match="one number from 0 to 1 for each token"):
        mmf_textcap.OCRConfidenceProcessor()({"tokens": ["a", "b"], **confidences})


@pytest.mark.parametrize("text", ["", "Olga's Café serves unpasteurised beer", "word " * 30])
def test_distilbert_text_equals_mmfs_bert_tokenizer(text):
    theirs = from_yaml(
        "bert_tokenizer", max_seq_length=16, tokenizer_config={"type": DISTILBERT, "params": {}}
    )({"text": text})
    ours = from_yaml("distilbert_text", max_seq_length=16)({"text": text})
    assert ours["tokens"] == theirs["tokens"]
    for key in ("input_ids", "input_mask", "segment_ids", "lm_label_ids"):
        assert torch.equal(ours[key], theirs[key])
    ids = AutoTokenizer.from_pretrained(DISTILBERT)(text, truncation=True, max_length=16).input_ids
    assert ours["text"][: ours["length"]].tolist() == ids


@pytest.mark.parametrize(
    "caption", ["Beer of Olga, unheard of.", "a " * 9, "Olga's", None], ids=str
)
def test_copy_caption_gives_mmfs_targets(caption):
    Path("words.txt").write_text("\n".join([*SPECIALS, "a", "beer", "of"]))
    params = {"vocab_file": "words.txt", "max_length": 4, "max_copy_steps": 8, "num_answers": 1}
    params["preprocessor"] = {"type": "simple_word", "params": {}}
    ours, theirs = from_yaml("copy_caption", **params), from_yaml("m4c_caption", **params)
    item = {"answers": caption and [caption], "tokens": ["olga", "beer", "olga", "<pad>"]}

    def outcomes(processor):
        drawn = [processor(item) for _ in range(100)]
        return {str({k: v.tolist() for k, v in d.items() if torch.is_tensor(v)}) for d in drawn}

    assert outcomes(ours) == outcomes(theirs)
    assert ours.get_vocab_size() == theirs.get_vocab_size()
    assert ours.answer_vocab.idx2word(5) == "beer"


def test_an_unreachable_hub_gets_one_message_without_retries(monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", NO_SERVER)  # read at import, hence the new interpreter
    code = "import mmf_textcap; mmf_textcap.DistilBertTextProcessor(model_name='not/cached')"
    output = script("python", "-c", code, status=1)
    assert re.search(r"InputError: Cannot load not/cached.*give a folder", output)
    assert "Retrying" not in output


def test_mmfs_own_names_keep_their_classes():
    classes = [
        registry.get_processor_class(n) for n in ("glove", "fasttext", "phoc", "m4c_caption")
    ]
    classes += [registry.get_model_class("m4c_captioner"), registry.get_builder_class("textcaps")]
    assert all(kind.__module__.startswith("mmf.") for kind in classes)


def test_an_archive_of_word_vectors_is_named_as_the_cause():
    Path("glove.6B.ZIP").write_bytes(b"PK")
    with pytest.raises(InputError, match="is an archive"):
        mmf_textcap.GloVeOCRProcessor(vectors_file="glove.6B.ZIP")
