"""The options of `configs/recipes/better.yaml`."""

import json
import math
from collections import Counter
from copy import deepcopy
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from mmf_textcap.data.prepare.from_text import prepare
from mmf_textcap.decoding.consensus import agreement
from mmf_textcap.decoding.search import Draws, sample
from mmf_textcap.decoding.settings import DecodingSettings
from mmf_textcap.decoding.word_constraints import WordConstraints
from mmf_textcap.inputs.targets import Lesson, choose_sources, make_targets
from mmf_textcap.layers import losses, reading_order
from mmf_textcap.models.contract import Request
from mmf_textcap.scoring.reward import Reward
from mmf_textcap.text.m4c_splitting import normalise_ocr, split_around, split_caption
from mmf_textcap.text.traits import traits
from mmf_textcap.text.vocabulary import END, SPECIALS, Vocabulary
from tests.commands import predict, run, weights
from tests.trained import RECORDS, SCENES, trained_variant

TINY = Vocabulary([*SPECIALS, "a", "beer", "of"])
WORD_IDS = torch.tensor([[5, 8, 8]])  # beer, olga, olga


@pytest.mark.parametrize(
    ("caption", "tokens", "words"),
    [
        ("A Coca-Cola for $3.50.", ["Coca-Cola", "3.50"], "a|coca-cola|for|$|3.50"),
        ("Joe's bar, not Al's", ["JOE'S", "bar"], "joe 's|bar|not|al|'|s"),
        ("It says \"Inc\" and 'go'", ["Inc.", "inc", "?"], "it|says|inc|and|go"),
    ],
)
def test_a_punctuated_token_is_one_word(caption, tokens, words):
    assert split_around(caption, list(map(normalise_ocr, tokens))) == words.split("|")


@given(st.text("ab.- $", max_size=20), st.lists(st.text("ab.-$", max_size=5), max_size=4))
def test_whole_tokens_lose_and_add_no_piece(caption, tokens):
    words = split_around(caption, tokens)
    assert [piece for word in words for piece in split_caption(word)] == split_caption(caption)


def test_traits_tell_place_count_repeats_length_and_case():
    assert traits(["OLGA", "Olga", "0.5"], ["olga", "olga", "0.5"]) == [
        (0, 2, 2, 2, True, 4, 0),
        (1, 1, 2, 2, False, 4, 1),
        (2, 0, 2, 1, True, 3, 6),
    ]


def test_links_follow_the_list_and_the_layout():
    first, second = (0.1, 0.1, 0.3, 0.2), (0.32, 0.11, 0.5, 0.21)
    next_line, far = (0.1, 0.22, 0.25, 0.3), (0.8, 0.1, 0.9, 0.2)
    links = reading_order.links(torch.tensor([[far, first, next_line, second]]))
    after, two_on, before, beside, below = links[0, 1].view(5, 4).argmax(1).tolist()
    assert (after, two_on, before, beside, below) == (2, 3, 0, 3, 2)
    assert links[0, 1].sum() == 5
    assert not reading_order.links(torch.zeros(1, 3, 4))[..., 9:].any()


def test_the_softmax_loss_sums_a_words_sources():
    targets = make_targets([Lesson(["beer olga new"], [], ["beer", "olga", "olga"])], TINY, 9)
    sources, scores = choose_sources(targets, WORD_IDS > 0, len(TINY)), torch.randn(4, 10)
    p = scores.softmax(1)
    right = torch.stack([p[0, 5] + p[0, 7], p[1, 8] + p[1, 9], p[2, 3], p[3, END]])
    found = losses.softmax_word_loss(losses.WordScores(scores, sources, targets.step_mask))
    torch.testing.assert_close(found, -right.log().mean())


def test_summed_sources_go_to_the_best_one():
    p = torch.tensor([[0, 0, 0.1, 0, 0.2, 0.2, 0.1, 0.1, 0.1, 0.2]])
    summed = WordConstraints(DecodingSettings.of(sum_sources=True), TINY, 9).choices(
        p.log(), WORD_IDS, 1
    )
    assert summed.exp()[0].tolist() == pytest.approx([0, 0, 0.1, 0, 0.2, 0.3, 0.1, 0, 0, 0.3])


@pytest.mark.parametrize(
    ("written", "banned"),
    [([4], [END, 4]), ([9], [8, 9]), ([4, 5, 8, 6, 4, 7], [5, 7, 8, 9]), ([5, 6], [END, 6])],
)
def test_loops_and_dangling_ends_are_banned(written, banned):
    constraints = WordConstraints(
        DecodingSettings.of(no_loops=True, dangling_words=["a", "of"]), TINY, 9
    )
    allowed = constraints.apply(torch.zeros(1, 10), torch.tensor([written]), WORD_IDS)[0]
    assert allowed.isinf().nonzero().flatten().tolist() == sorted([0, 1, 3, *banned])


def test_samples_follow_the_distribution_of_the_allowed_words():
    scores = torch.tensor([9, 9, 9, 9, 1, 2, 3, 4, 5, 5.0]).log()
    draws = Draws((torch.arange(2000).view(1, -1, 1) + 0.5) / 2000, torch.ones(2000))
    constraints = WordConstraints(DecodingSettings.of(), TINY, max_steps=1)
    drawn = sample(lambda _, last: scores.expand(len(last), -1), [], WORD_IDS, constraints, draws)
    assert drawn.indices.flatten().bincount().tolist() == [0] * 4 + [100, 200, 300, 400, 500, 500]
    torch.testing.assert_close(drawn.scores.exp(), scores.exp()[drawn.indices[..., 0]] / 20)


@given(st.lists(st.lists(st.integers(4, 6), min_size=1, max_size=6), min_size=4, max_size=4))
def test_agreement_is_the_summed_cosine_of_n_gram_counts(captions):
    def cosine(first, second, n):
        a, b = (Counter(zip(*(c[k:] for k in range(n)), strict=False)) for c in (first, second))
        return sum(a[g] * b[g] for g in a) / (
            math.hypot(*a.values()) * math.hypot(*b.values()) or 1
        )

    usual = sum(map(len, captions[2:])) / 2
    expected = [
        sum(cosine(own, other, n) for other in captions if other is not own for n in range(1, 5))
        * math.exp(-((len(own) - usual) ** 2) / 72)
        for own in captions
    ]
    words = torch.tensor([[*caption, *[END] * 6][:6] for caption in captions])
    found = agreement(words, END) * 4
    assert found.tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["l_m4c_better", "anchor_better"])
def test_consensus_gives_different_captions_that_no_batch_or_seed_changes(name):
    trained, settings = trained_variant(name), {"consensus": 32, "num_captions": 3}
    together = trained.captions(SCENES, **settings)
    torch.manual_seed(1)
    assert trained.captions(SCENES[::-3], **settings) == together[::-3]
    assert all(len({c.text for c in image}) == len(image) for image in together)
    assert max(map(len, together)) == 3


def test_the_reward_is_cider_over_the_whole_corpus_with_the_end_as_a_word():
    references = [[c.lower().rstrip(".") for c in record.references] for record in RECORDS]
    references = [[" ".join(filter(str.isalpha, c.split())) for c in own] for own in references]
    captions = [own[0].rsplit(" ", n % 3)[0] for n, own in enumerate(references)]
    ended = [
        {n: [f"{c} END" for c in own] for n, own in enumerate(side)}
        for side in (references, zip(captions))
    ]
    expected, chosen = Cider().compute_score(*ended)[1], [5, 1, 1, 9]
    found = Reward(references)(chosen, [captions[n] for n in chosen])
    assert found.tolist() == pytest.approx(expected[chosen].tolist())


@pytest.mark.parametrize("name", ["l_m4c_better", "anchor_better"])
def test_the_self_critical_loss_raises_what_it_rewards(name):
    trained = trained_variant(name)
    model, request = deepcopy(trained.model), Request(SCENES[:16], trained.batch, trained.decoding)
    optimizer, lengths = torch.optim.Adam(model.parameters(), 3e-3), []
    for _ in range(20):
        drawn = model.sample(model.encode(trained.batch), request, 6)
        lengths.append((drawn.indices != END).sum(2).float())
        optimizer.zero_grad()
        losses.self_critical_loss(drawn.scores, -lengths[-1]).backward()
        optimizer.step()
    assert lengths[-1].mean() < lengths[0].mean() - 1


def prepared(name, things):
    rows = [
        {"image_id": f"{name}{n}", "image_classes": [f"Big {thing}"], "ocr_tokens": [f"Co-{n}"]}
        | {"reference_strs": [f"{name} {thing} by Co-{n}"]}
        for n, thing in enumerate(things)
    ]
    for split, own in {"train": rows[:-2], "val": rows[-2:]}.items():
        Path(f"{split}.json").write_text(json.dumps(own))
    prepare({split: Path(f"{split}.json") for split in ("train", "val")}, Path(name), 3)
    return ["config=projects/l_m4c/small.yaml", f"dataset_config.ocr_captions.root={name}"]


def test_small_yaml_copies_class_names_and_tokens_and_is_fine_tuned_on_other_words():
    things = [f"{a}{b}ing" for a in "bcdfgh" for b in "aeiou"]
    run(*prepared("one", things + things[:2]), "training.max_updates=60", "env.save_dir=first")
    captions = [entry["caption"] for entry in predict("config=first/config.yaml")]
    assert captions == ["one baing by Co-30", "one being by Co-31"]
    alone = predict("config=first/config.yaml", "training.batch_size=1")
    assert [entry["caption"] for entry in alone] == captions

    frozen = ["optimizer.params.lr=0", "training.max_updates=1", "checkpoint.resume_file=first"]
    other = [*prepared("two", things[3:]), *frozen]
    run(*other, "env.save_dir=both")
    assert (
        Path("both/vocabulary.txt").read_text()
        == Path("first/vocabulary.txt").read_text() + "two\n"
    )
    alone = (
        "dataset_config.ocr_captions.processors.answer_processor.params.vocab_file=vocabulary.txt"
    )
    run(*other, alone, "env.save_dir=second")
    rows = [
        dict(zip(w["_extra_state"]["vocabulary"], w["network.classifier.weight"], strict=True))
        for w in (weights("first/best.ckpt"), weights("second/best.ckpt"))
    ]
    assert "two" in rows[1] and list(rows[0]).index("cuing") != list(rows[1]).index("cuing")
    assert all(torch.equal(rows[0][word], rows[1][word]) for word in rows[1].keys() - {"two"})
    assert "1 are new, 6 are skipped. one baing being" in Path("second/train.log").read_text()


def test_spelling_is_blurred_in_training_alone():
    trained = trained_variant("l_m4c_better")
    scene = deepcopy(trained.network.scene)
    scene.spelling_swap = 0.5
    exact = scene.eval()(trained.batch)[1]
    is_changed = (scene.train()(trained.batch)[1] != exact).any(-1)[trained.batch.ocr_mask]
    assert 0.3 < is_changed.float().mean() < 0.7
    assert torch.equal(exact, trained.network.scene(trained.batch)[1])
