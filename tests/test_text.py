from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmf.datasets.processors.processors import M4CCaptionProcessor
from mmf.utils.text import word_tokenize
from omegaconf import OmegaConf

from benchmarks.peer import compile_phoc
from mmf_textcap.data.formats.annotations import read_annotations
from mmf_textcap.errors import InputError
from mmf_textcap.inputs import targets
from mmf_textcap.structures import OcrToken, Word
from mmf_textcap.text.m4c_splitting import join_words, normalise_ocr, split_caption
from mmf_textcap.text.phoc import phoc
from mmf_textcap.text.vocabulary import END, SPECIALS, START, UNKNOWN, Vocabulary

VOCABULARY = Vocabulary([*SPECIALS, "a", "beer", "of"])
V = len(VOCABULARY)


@pytest.fixture(scope="module")
def c_phoc(tmp_path_factory):
    return compile_phoc(tmp_path_factory.mktemp("phoc"))


@given(word=st.text("thein0aer9lzs", max_size=70))
def test_phoc_equals_the_c_original(c_phoc, word):
    assert phoc(word).tolist() == c_phoc.build_phoc(word)


def test_phoc_equals_the_c_original_on_real_tokens(c_phoc, data):
    records = read_annotations(data / "textcaps/val_inputs.json")
    for word in {token.text for record in records for token in record.scene.ocr}:
        letters = "".join(c for c in word.lower() if c.isascii() and c.isalnum())
        assert np.array_equal(phoc(word), c_phoc.build_phoc(letters)), word


def test_words_equal_mmfs(data):
    config = {
        "vocab_file": str(data / "textcaps/vocab_textcap_threshold_10.txt"),
        "preprocessor": {"type": "simple_word", "params": {}},
        **dict.fromkeys(["num_answers", "max_length", "max_copy_steps"], 1),
    }
    theirs = M4CCaptionProcessor(OmegaConf.create(config))
    assert Vocabulary.read(Path(config["vocab_file"])).words == theirs.answer_vocab.word_list
    for record in read_annotations(data / "textcaps/sample_train.json"):
        for caption in record.references:
            assert split_caption(caption) == theirs.tokenize(word_tokenize(caption))
        for token in record.scene.ocr:
            assert normalise_ocr(token.text) == word_tokenize(token.text)


@pytest.mark.parametrize(
    "text",
    [
        "joe's coca-cola",
        'a sign that says "stop here" on it',
        "a can of 'sprite' for $5 (50% off)",
        "it isn't 10:30 yet!",
        "the letter 'm' on it",
        "black & white 1/2",
    ],
)
def test_split_words_are_rejoined_as_written(text):
    assert join_words(split_caption(text)) == text


def test_accents_stored_as_separate_characters_stay_in_their_word():
    assert split_caption("Cafe\u0301 Noir") == ["caf\u00e9", "noir"]


@given(st.text())
def test_any_caption_gives_words_that_survive_the_vocabulary_file(tmp_path_factory, caption):
    path = tmp_path_factory.mktemp("vocabulary") / "words.txt"
    built = Vocabulary.build([([caption], [])], min_images=1)
    built.write(path)
    assert Vocabulary.read(path).words == built.words


def test_words_that_can_be_copied_stay_out_of_the_vocabulary():
    images = [(["Olga beer", "rare beer"][: 1 + (n == 0)], [OcrToken("OLGA")]) for n in range(3)]
    assert Vocabulary.build(images, min_images=2).words == [*SPECIALS, "beer"]


@pytest.mark.parametrize(
    ("words", "message"), [(["a"], "first four"), ([*SPECIALS, "a", "a"], "'a' 2 times")]
)
def test_a_bad_vocabulary_is_refused(words, message):
    Path("words.txt").write_text("\n".join(words))
    with pytest.raises(InputError, match=message):
        Vocabulary.read(Path("words.txt"))


def test_spelling_stops_at_the_end_and_names_each_source():
    caption = VOCABULARY.spell([4, V + 1, END, 5], [OcrToken("x"), OcrToken("Joe's")])
    assert (caption.text, caption.words) == ("a joe's", [Word("a", None), Word("joe 's", 1)])


def taught(caption, ocr, references=(), copies=1, steps=30):
    lessons = [targets.Lesson([caption], references, ocr)] * copies
    return targets.make_targets(lessons, VOCABULARY, steps)


def test_each_word_draws_its_source_uniformly_and_on_its_own():
    lesson = taught("beer " * 6 + "olga nowhere", ["beer", "olga", "beer"], copies=3000)
    sources = targets.choose_sources(lesson, torch.ones(3000, 3, dtype=torch.bool), V)
    for step in (0, 5):
        shares = sources.chosen[:, step].bincount()[[5, V, V + 2]] / 3000
        assert shares.tolist() == pytest.approx([1 / 3] * 3, abs=0.03)
    assert (sources.chosen[:, 0] == sources.chosen[:, 5]).float().mean() < 0.4
    assert (sources.chosen[:, 6:] == torch.tensor([V + 1, UNKNOWN, END])).all()
    assert sources.previous[0].tolist() == [START, *sources.chosen[0, :-1].tolist()]
    assert sources.first[0].tolist() == [5, V, 0, V + 2]


def test_tokens_outside_the_graph_are_not_sources_and_drafts_hide_ocr_words():
    lesson = taught("a olga beer pils", ["olga", "beer", "pils"])
    sources = targets.choose_sources(lesson, torch.tensor([[False, False, True]]), V)
    assert sources.chosen.tolist() == [[4, UNKNOWN, 5, V + 2, END]]
    assert targets.draft_sources(lesson).chosen.tolist() == [[4, UNKNOWN, UNKNOWN, UNKNOWN, END]]


def test_a_long_caption_is_cut_without_an_end():
    assert taught("a beer of a", [], steps=3).word_ids.tolist() == [[4, 5, 6]]


def test_a_word_in_three_captions_outranks_two_words_in_two():
    captions = ["big sale", "big big sale", "olga", "olga pils", "an Olga."]
    mentions = taught("", ["big", "sale", "olga", "pils", "unread"], captions).mentions
    anchor = targets.anchor_labels(mentions)
    assert anchor.tolist() == [[False, False, True, False, False]]
    assert targets.graph_labels(mentions, anchor).tolist() == [[False, False, True, True, False]]
    other = torch.tensor([[False, True, False, False, False]])
    assert targets.graph_labels(mentions, other).tolist() == [[True, True, False, False, False]]
    assert not targets.anchor_labels(taught("", ["unread"], captions).mentions).any()
