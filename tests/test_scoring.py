"""The scores against pycocoevalcap's, and against their definitions."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from mmf_textcap.data.formats.annotations import read_annotations
from mmf_textcap.errors import InputError
from mmf_textcap.scoring.anchor_scores import anchor_accuracy, graph_f1
from mmf_textcap.scoring.bootstrap import bootstrap
from mmf_textcap.scoring.result import Score
from mmf_textcap.scoring.scorer import Scorer

SENTENCES = st.lists(st.sampled_from("abcd"), max_size=9).map(" ".join)
IMAGES = st.tuples(SENTENCES, st.lists(SENTENCES, min_size=1, max_size=3).filter(any))
HEADLINE = ["bleu4", "rouge_l", "cider"]
CORPUS = [["a b c d e"], ["f g h i j"], ["k l m n o"]]


def values(scorer, captions, metrics):
    return [score.value for score in scorer.score(captions, metrics).values()]


@given(st.lists(IMAGES, min_size=1, max_size=5))
def test_scores_equal_pycocoevalcaps_for_the_corpus_and_each_image(images):
    captions, references = zip(*images, strict=True)
    pair = dict(enumerate(references)), {n: [text] for n, text in enumerate(captions)}
    theirs = list(zip(*Bleu(4).compute_score(*pair, verbose=0), strict=True))
    theirs += [Rouge().compute_score(*pair), Cider().compute_score(*pair)]
    ours = Scorer(references).score(captions).values()
    for score, (value, per_image) in zip(ours, theirs, strict=True):
        assert score.value == pytest.approx(100 * value, abs=1e-6)
        assert score.per_image == pytest.approx(100 * np.array(per_image), abs=1e-6)


@given(st.lists(st.tuples(IMAGES, SENTENCES), min_size=1, max_size=5))
def test_earlier_captions_leave_no_trace_in_a_scorer(images):
    references, later = [image[1] for image, _ in images], [text for _, text in images]
    used = Scorer(references)
    used.score([f"new {image[0]}" for image, _ in images])
    assert values(used, later, HEADLINE) == values(Scorer(references), later, HEADLINE)


@pytest.mark.parametrize(
    ("splits", "authors", "template"),
    [
        (["val"], [23.173301, 44.851860, 92.474661], [8.90, 35.15, 41.33]),
        (["train", "val"], [23.269883, 46.725794, 96.668579], [10.71, 36.54, 50.57]),
    ],
)
def test_real_captions_get_the_official_scorers_figures(data, splits, authors, template):
    entries = json.loads((data / "predictions/l_cnmt_dg_val.json").read_text())
    by_image = {entry["image_id"]: entry["caption"] for entry in entries}
    records = [r for s in splits for r in read_annotations(data / f"textcaps/sample_{s}.json")]
    scorer, scenes = Scorer([r.references for r in records]), [r.scene for r in records]
    captions = [by_image[scene.image_id] for scene in scenes]
    assert values(scorer, captions, HEADLINE) == pytest.approx(authors, abs=1e-6)
    filled = [f"a {s.class_names[0]} that says {' '.join(s.ocr_texts[:3])} on it" for s in scenes]
    assert values(scorer, filled, HEADLINE) == pytest.approx(template, abs=5e-3)


def test_div_counts_distinct_ngrams_over_words():
    captions = [["A red can.", "a red box"], ["x x x x"], ["y"]]
    div1, div2 = values(Scorer(CORPUS), captions, ["div1", "div2"])
    assert div1 == pytest.approx(100 * (4 / 6 + 1 / 4 + 1) / 3)
    assert div2 == pytest.approx(100 * (3 / 6 + 1 / 4 + 0) / 3)


def test_self_cider_runs_from_equal_to_unrelated_captions():
    same, apart = ["a b c d"] * 3, ["a b c d", "f g h i", "k l m n"]
    half = ["a b c d e", "a b c d x"]  # cosines of 4/5, 3/4, 2/3 and 1/2, as all weights are equal
    cosine = (4 / 5 + 3 / 4 + 2 / 3 + 1 / 2) / 4
    large, small = math.sqrt(1 + cosine), math.sqrt(1 - cosine)
    expected = [0, 100, -100 * math.log(large / (large + small)) / math.log(2)]
    found = Scorer(CORPUS).score([same, apart, half], ["self_cider"])["self_cider"].per_image
    assert found == pytest.approx(expected, abs=1e-4)


def test_cover_ratio_counts_distinct_whole_tokens_in_images_that_have_any():
    ocr = [["OLGA", "olga", "Coca-Cola", "ee", "?"], [], ["3.50", "Joe's"]]
    captions = [["an olga beer", "coca - cola"], ["nothing"], ["joe's", "for 350"]]
    score = Scorer(CORPUS, ocr).score(captions, ["cover_ratio"])["cover_ratio"]
    assert score.per_image == pytest.approx([200 / 3, math.nan, 100], nan_ok=True)
    assert score.value == pytest.approx((200 / 3 + 100) / 2)


def test_anchors_and_graphs_are_pooled_over_images():
    assert anchor_accuracy([1, 0, None, 2], [1, None, None, 3]).value == 75
    precision, recall = 3 / 5, 3 / 4
    found = graph_f1([[0], [0, 1, 2, 3], []], [[0], [1, 2], [4]]).value
    assert found == pytest.approx(200 * precision * recall / (precision + recall))


def test_the_interval_is_the_normal_one_and_the_test_is_paired():
    rng = np.random.default_rng(0)
    first = rng.normal(0.5, 0.1, 400)
    noise = rng.normal(0, 0.005, 400)
    systems = [first, first + 0.002 + noise, first + noise - noise.mean()]
    base, better, equal = bootstrap([{"x": Score.mean(s)} for s in systems], 2000, seed=0)
    margin = 1.96 * first.std() / 20
    expected = [100 * (first.mean() - margin), 100 * (first.mean() + margin)]
    assert base["x"].interval == pytest.approx(expected, abs=0.1)
    assert base["x"].p_value is None
    assert better["x"].p_value < 0.001  # although its interval nearly is the first's
    assert equal["x"].p_value > 0.9


@pytest.mark.parametrize(
    ("references", "captions", "metric", "message"),
    [
        (["a b"], ["a"], "cider", "a list of one or more"),
        ([["a"], ["b"]], ["a"], "cider", "each of the 2 images"),
        ([["a"]], ["a"], "cidre", "Known: bleu1"),
    ],
)
def test_a_wrong_call_is_refused(references, captions, metric, message):
    with pytest.raises(InputError, match=message):
        Scorer(references).score(captions, [metric])
