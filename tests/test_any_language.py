"""Users' own captions come back as they were written, in any script."""

import json
import random
import unicodedata
from pathlib import Path

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from mmf_textcap.cli.main import main
from mmf_textcap.structures import OcrToken
from mmf_textcap.text import unicode_splitting
from mmf_textcap.text.vocabulary import END, SPECIALS, Vocabulary
from tests.commands import predict, refusal, run, weights

PIECES = [
    *"aB0 ,.-'\"(€$¿«»\u0301\u200d\u0600",
    "<space>",
    "हि",
    "啤",
    "。",
    "ข",
    "ี",
    "라",
    "İ",
    "👍🏽",
]
TEXTS = st.text() | st.lists(st.sampled_from(PIECES)).map("".join)
LONG = (
    "A tall green glass bottle stands on an old wooden kitchen table near the open window, beside "
    "two empty plates, some bread and a small knife, in warm morning light, and its label says {}."
)
PATTERNS = {
    "Spanish": "Una botella de vino de la marca {} sobre una mesa de madera",
    "Price": "Eine 0,5 l Flasche {} für {price} € im Regal - sieh sie an",
    "Hindi": "एक बोतल जिस पर {} लिखा है",
    "Chinese": "一瓶写着{han}的啤酒\uff0c谢谢。",
    "Turkish": 'Burada İstanbul ve "{}" (büyük) yazan bir şişe',
    "Long": LONG,
}


@given(TEXTS, st.lists(TEXTS, max_size=3))
@example("a - b", [])
def test_splitting_and_joining_give_the_text_back(text, tokens):
    words = unicode_splitting.split(text, [*tokens, *text.split()[:2]])
    assert unicode_splitting.join(words) == " ".join(unicodedata.normalize("NFC", text).split())


@pytest.mark.parametrize(
    ("text", "tokens", "words"),
    [
        ("0,5 l für 2,23 € im", [], "0,5|l|für|2,23|€|im"),
        ("एक बोतल लिखा है", [], "एक|बोतल|लिखा|है"),
        ("مَرْحَبًا İstanbul", [], "مَرْحَبًا|İstanbul"),
        ("เบียร์ ดี", [], "เ|บี|ย|ร์|<space>|ดี"),
        ("写着青岛的。", ["青岛"], "写|着|青岛|的|。"),
        ("OLGA라고", [], "OLGA|<nospace>|라고"),
        ('A "Coca-Cola", $3.50.', ["coca-cola"], 'A|"|Coca-Cola|"|,|$|3.50|.'),
    ],
)
def test_words_are_whole_and_usual_spacing_needs_no_marker(text, tokens, words):
    assert unicode_splitting.split(text, tokens) == words.split("|")


def spelt(caption, ocr=(), drop=None):
    """By a vocabulary that has learnt it."""
    vocabulary, tokens = Vocabulary.build([([caption], [])], 1), list(map(OcrToken, ocr))
    keys = vocabulary.ocr_keys(tokens)
    ids = vocabulary.ids | {key: len(vocabulary) + slot for slot, key in enumerate(keys)}
    indices = [ids[vocabulary.key(word)] for word in vocabulary.split(caption, keys, True)]
    return vocabulary.spell([*indices[:drop], END], tokens).text


def test_two_copied_prices_stay_apart_and_a_token_leaves_its_punctuation_behind():
    assert spelt("for 3,50€ 1,000 (end)", ["3,50€", "1,000", "end."]) == "for 3,50€ 1,000 (end)"


def test_a_quotation_that_is_never_closed_loses_its_mark_but_inches_keep_theirs():
    assert spelt('it says "stop"', drop=-1) == "it says stop"
    assert spelt('a 12" ruler') == 'a 12" ruler'


def rows(count=20):
    rng = random.Random(0)
    for number in range(count * len(PATTERNS)):
        name = list(PATTERNS)[number % len(PATTERNS)]
        word, han = (
            "".join(rng.sample(own, 3)) for own in ("BCDFGHJKMNPQRSTW", "金珠京星山河光龙花")
        )
        price = f"{rng.randint(1, 9)},{rng.randint(10, 99)}"
        caption = PATTERNS[name].format(word, price=price, han=han)
        tokens = [token for token in (word, han, price) if token in caption]
        yield {
            "image_id": number,
            "ocr_tokens": tokens,
            "image_classes": [name],
            "caption": caption,
        }


def prepared(content, out="data", *options):
    Path("rows.json").write_text(json.dumps(list(content)))
    main(["prepare", "--train=rows.json", f"--out={out}", *options])
    return ["config=projects/l_m4c/small.yaml", f"dataset_config.ocr_captions.root={out}"]


def test_small_yaml_writes_each_languages_sentence_with_the_images_own_token():
    learnt = list(rows())
    Path("val.json").write_text(json.dumps(expected := learnt[-12:]))
    settings = prepared(learnt[:-12], "data", "--val=val.json")
    run(*settings, "training.max_updates=200", "training.evaluation_interval=200")
    found = [entry["caption"] for entry in predict("config=save/config.yaml")]
    assert found == [row["caption"] for row in expected]


def test_a_caption_may_outrun_the_position_table_but_not_the_stated_limit():
    row = {"ocr_tokens": [], "caption": "word " * 150}
    run(*prepared(row | {"image_id": n} for n in range(6)), "training.max_updates=1")
    assert weights("save/best.ckpt")["_extra_state"]["style"]["steps"] == 151
    endless = [row | {"image_id": n, "caption": "a " * 200 * n} for n in range(1, 12)]
    assert "has a caption of 1,000 words" in refusal(prepared, endless, "other")


def test_weights_keep_their_splitting_on_data_with_another():
    settings = [*prepared(rows(4)), "training.max_updates=1"]
    manifest = json.loads(Path("data/dataset.json").read_text())
    del manifest["style"]
    Path("data/dataset.json").write_text(json.dumps(manifest | {"format_version": 1}))
    Path("data/vocabulary.txt").write_text("\n".join([*SPECIALS, "una"]))
    run(*settings, "env.save_dir=first")
    run(*prepared(rows(4), "new"), settings[-1], "checkpoint.resume_file=first")
    tuned = torch.load("save/best.ckpt")["model"]["_extra_state"]
    assert tuned["style"]["splitting"] == "m4c" and "de" in tuned["style"]["repeated_words"]
    assert {"flasche", "05"} < set(tuned["vocabulary"]) and "<space>" not in tuned["vocabulary"]


def test_a_forgotten_full_stop_is_added_where_the_training_captions_have_one():
    assert spelt("A sign.", drop=-1) == "A sign."
    assert spelt("A red sign", drop=-1) == "A red"
