import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from mmf_textcap.data.annotations import read_annotations
from mmf_textcap.scoring.ptb import tokenize
from mmf_textcap.scoring.scores import Scorer

SENTENCES = st.lists(st.sampled_from("abcd"), max_size=9).map(" ".join)
IMAGES = st.tuples(SENTENCES, st.lists(SENTENCES.filter(bool), min_size=1, max_size=3))


def scores(references, captions):
    scorer = Scorer(references)
    return [scorer.bleu4(captions), scorer.rouge_l(captions), scorer.cider(captions)]


@given(st.lists(IMAGES, min_size=1, max_size=5))
def test_scores_equal_pycocoevalcaps(images):
    captions, references = zip(*images, strict=True)
    pair = dict(enumerate(references)), {n: [text] for n, text in enumerate(captions)}
    theirs = [Bleu(4).compute_score(*pair, verbose=0)[0][3]]
    theirs += [Rouge().compute_score(*pair)[0], Cider().compute_score(*pair)[0]]
    assert scores(references, captions) == pytest.approx([100 * s for s in theirs], abs=1e-6)


@pytest.mark.parametrize(
    ("splits", "recorded"),
    [
        (["val"], [23.173301, 44.851860, 92.474661]),
        (["train", "val"], [23.269883, 46.725794, 96.668579]),
    ],
)
def test_the_authors_predictions_get_the_official_scorers_figures(data, splits, recorded):
    entries = json.loads((data / "predictions/l_cnmt_dg_val.json").read_text())
    by_image = {entry["image_id"]: entry["caption"] for entry in entries}
    records = [r for s in splits for r in read_annotations(data / f"textcaps/sample_{s}.json")]
    captions = [by_image[record.scene.image_id] for record in records]
    assert scores([r.references for r in records], captions) == pytest.approx(recorded, abs=1e-6)


@pytest.mark.skipif(not shutil.which("java"), reason="the reference tokeniser needs Java")
def test_tokens_equal_the_java_tokenisers_on_real_references(data):
    files = data.glob("textcaps/sample_*.json")
    captions = [text for f in files for record in read_annotations(f) for text in record.references]
    theirs = PTBTokenizer().tokenize({0: [{"caption": text} for text in captions]})[0]
    assert [" ".join(tokenize(text)) for text in captions] == theirs
