import codecs
import pickle
import ssl
import tracemalloc
from pathlib import Path

import fasttext
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmf.utils.vocab import WordToVectorDict
from torchtext.vocab import Vectors

from benchmarks.vector_files import write_fasttext, write_glove
from mmf_textcap import FastTextOCRProcessor, GloVeOCRProcessor
from mmf_textcap.errors import InputError
from mmf_textcap.text.fasttext import FastTextVectors
from mmf_textcap.text.glove import GloVeVectors

UNSEEN = ["zzqx", "", "two words", "joe 's", "</s>", "Příliš", "東京", "a", "THE"]
CACHE = Path("cache")


@pytest.mark.parametrize("name", ["crime-and-punishment", "lee_fasttext_new", "toy-model"])
def test_fasttext_equals_the_library(data, name):
    path = data / "vectors" / f"{name}.bin"
    model = fasttext.load_model(str(path))
    tokens = model.words + UNSEEN
    ours = FastTextOCRProcessor(model_file=path, max_length=len(tokens))({"tokens": tokens})["text"]
    np.testing.assert_array_equal(ours, np.stack([WordToVectorDict(model)[t] for t in tokens]))


@pytest.fixture(
    scope="module",
    params=[{}, {"shortest": 1, "longest": 2}, {"longest": 0, "shortest": 0, "buckets": 0}],
)
def both_fasttexts(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("fasttext") / "model.bin"
    write_fasttext(path, ["</s>", "a", "né"], 8, **request.param)
    return FastTextVectors(path, path.parent), fasttext.load_model(str(path))


@given(word=st.text(st.characters(exclude_characters=" ", codec="utf-8")) | st.just("né"))
def test_fasttext_equals_the_library_on_any_word(both_fasttexts, word):
    ours, theirs = both_fasttexts
    np.testing.assert_array_equal(ours.get(word), theirs.get_word_vector(word))


@pytest.mark.parametrize("name", ["test_glove.txt", "lee_fasttext.vec", "crime-and-punishment.vec"])
def test_glove_equals_torchtext(data, name, monkeypatch):
    monkeypatch.setattr(ssl, "_create_default_https_context", None)  # torchtext replaces it
    path = data / "vectors" / name
    theirs = Vectors(str(path), cache=".")
    tokens = theirs.itos + UNSEEN
    ours = GloVeOCRProcessor(vectors_file=path, max_length=len(tokens))({"tokens": tokens})["text"]
    assert torch.equal(ours, theirs.get_vecs_by_tokens(tokens))


def test_glove_as_people_save_it():
    Path("v.txt").write_bytes(codecs.BOM_UTF8 + b"a 1 2 \r\n\r\n. . . 3 4\r\nb 5 6\r\na 7 8")
    vectors = GloVeVectors(Path("v.txt"), CACHE)
    assert [vectors.get(w).tolist() for w in ("a", ". . .", "b")] == [[7, 8], [3, 4], [5, 6]]


def test_glove_is_converted_once_and_again_after_a_change():
    path = Path("v.txt")
    path.write_text("a 1 2\n")
    GloVeVectors(path, CACHE)
    (table,) = CACHE.glob("*/vectors.f32")
    written = table.stat().st_mtime_ns
    GloVeVectors(path, CACHE)
    assert table.stat().st_mtime_ns == written
    path.write_text("a 10 2\n")
    assert GloVeVectors(path, CACHE).get("a").tolist() == [10, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 1 2\nb 1\n", "line 2"),
        ("a 1 2\nb 1 x\n", "line 2"),
        ("a 1 2\nb 1 nan\n", "line 2"),
        ("a,1,2\n", "line 1"),
        ("3 2\na 1 2\n", "ends after 1"),
        ("", "ends after 0"),
    ],
)
def test_a_bad_glove_file_is_refused_and_leaves_no_cache(text, message):
    Path("v.txt").write_text(text)
    with pytest.raises(InputError, match=rf"v\.txt.*{message}"):
        GloVeVectors(Path("v.txt"), CACHE)
    assert not list(CACHE.glob("*/*"))


@pytest.mark.parametrize("length", [0, 50, 95, 110, 2000])
def test_a_fasttext_file_that_is_cut_short_is_refused(length):
    path = Path("model.bin")
    write_fasttext(path, ["a", "b"], 8)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match=r"model\.bin is (cut short|not a fastText)"):
        FastTextVectors(path, CACHE)


def test_fasttexts_oldest_format_is_refused_as_the_library_does(data):
    with pytest.raises(InputError, match="format 11 or 12"):
        FastTextVectors(data / "vectors/lee_fasttext.bin", CACHE)


@pytest.mark.parametrize(
    ("write", "kind"), [(write_glove, GloVeVectors), (write_fasttext, FastTextVectors)]
)
def test_vectors_are_never_loaded_whole_nor_copied_to_workers(write, kind):
    path = Path("vectors")
    write(path, [f"w{number}" for number in range(5000)], 300)  # 6 MB as float32
    tracemalloc.start()
    vectors = kind(path, CACHE)
    sent = pickle.dumps(vectors)
    same = np.array_equal(pickle.loads(sent).get("w4999"), vectors.get("w4999"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert same
    assert peak < 10**6
    assert len(sent) < 1000
