"""Anchors and their graphs: how they are taught, and how each gets its caption."""

from dataclasses import replace

import pytest
import torch

from mmf_textcap.layers.packing import MASKED
from mmf_textcap.layers.proposal import AnchorProposal
from mmf_textcap.layers.settings import ProposalSettings, TransformerSettings
from mmf_textcap.structures import OcrToken
from mmf_textcap.text.vocabulary import START
from tests.trained import BATCHER, RECORDS, SCENES, V, trained_variant

CAPTIONS = ["big sale is on", "pils olga", "olga", "olga", "nothing"]
WORDS = ["olga", "sale", "pils", "big", "unread"]


def candidates_of(words, confidences=None, graph="rnn", training_graph="caption"):
    """A fresh proposal, and its view of one image for each of CAPTIONS."""
    pairs = zip(words, confidences or [1] * len(words), strict=True)
    scene = replace(SCENES[0], ocr=[OcrToken(word, (0, 0, 1, 1), sure) for word, sure in pairs])
    config = ProposalSettings(1, "learnt", graph, training_graph)
    proposal = AnchorProposal(config, TransformerSettings(8, 1, 2, 8, 0))
    targets = BATCHER.targets(
        [replace(RECORDS[0], scene=scene, references=CAPTIONS)] * 5, [[c] for c in CAPTIONS]
    )
    tokens = torch.randn(1, len(words), 8).expand(5, -1, -1)
    return proposal, proposal(tokens, BATCHER.batch([scene] * 5), targets.mentions), targets


def words_of(masks):
    return [" ".join(w for w, is_in in zip(WORDS, row, strict=True) if is_in) for row in masks]


def test_the_graph_is_read_from_the_anchor_in_order_of_confidence():
    proposal, candidates, _ = candidates_of(WORDS[:3], [0.2, 0.9, 0.2])
    anchor, tokens = torch.tensor([[False, False, True]] * 5), candidates.tokens
    graph = proposal.graph(candidates, anchor)
    read, _ = proposal.reader(tokens[:, [1, 0, 2]], tokens[anchor][None])
    torch.testing.assert_close(graph.member_scores, proposal.member_score(read)[:, [1, 0, 2], 0])
    assert torch.equal(graph.vectors[anchor], tokens[anchor])


@pytest.mark.parametrize("builder", ["rnn", "single", "multiple"])
def test_every_builder_reads_the_anchor(builder):
    proposal, candidates, _ = candidates_of(WORDS, graph=builder)
    scores = proposal.graph(candidates, torch.eye(5).bool()).member_scores
    assert not torch.allclose(scores[0, 2:] - scores[0, 2], scores[1, 2:] - scores[1, 2])


def test_a_caption_is_taught_with_its_own_graph_from_the_token_nearest_its_middle():
    proposal, candidates, targets = candidates_of(WORDS)
    for draw, other in [(0.0, "olga pils"), (0.99, "unread")]:
        drawn = replace(targets, anchor_draws=torch.full((5, 2), draw))
        graph, anchor, members = proposal.teach(candidates, drawn)
        assert words_of(graph.anchor) == ["sale", "pils", "olga", "olga", ""]
        assert words_of(graph.members) == ["sale big", *["olga pils"] * 3, ""]
        assert words_of(anchor.labels) == ["big", "olga", "olga", "olga", ""]
        assert words_of(members.labels) == words_of(graph.members) + [other] * 5


def test_the_literal_recipe_teaches_every_caption_the_best_anchors_predicted_graph():
    proposal, candidates, targets = candidates_of(WORDS, training_graph="predicted")
    graph, anchor, _ = proposal.teach(candidates, targets)
    assert words_of(graph.anchor) == [WORDS[candidates.scores[0].argmax()]] * 5
    assert torch.equal(graph.members, (graph.member_scores > 0) | graph.anchor)
    assert words_of(anchor.labels) == ["olga"] * 5


@pytest.fixture(scope="module")
def trained():
    return trained_variant("anchor_captioner")


def test_only_the_graph_can_be_copied(trained):
    network = trained.network
    survey = network.prefill(trained.batch)
    graph, *_ = network.proposal.teach(survey.candidates, trained.targets)
    assert (trained.batch.ocr_mask & ~graph.members).any()
    scores = network.step(network.focus(survey, graph), torch.full((len(RECORDS),), START))
    assert torch.equal(scores[:, V:] > MASKED, graph.members)


def test_anchors_come_in_order_of_score_and_an_image_without_text_gets_one_caption(trained):
    scores = trained.network.prefill(BATCHER.batch(SCENES)).candidates.scores
    images = trained.captions(SCENES, num_captions=4, skip_repeats=False)
    for scene, image, own in zip(SCENES, images, scores, strict=True):
        best = own.argsort(descending=True)[: min(4, len(scene.ocr))].tolist()
        assert [caption.anchor for caption in image] == (best or [None])
        for caption in image:
            copied = {word.ocr_index for word in caption.words} | {caption.anchor}
            assert copied - {None} <= set(caption.graph)
    assert [image[:1] for image in images] == trained.captions(SCENES)
    assert all("<unk>" in image[0].draft for image in images[:8])


def test_an_anchor_that_repeats_a_graph_or_a_caption_gives_way_to_the_next(trained):
    scenes = [replace(scene, ocr=scene.ocr * 2) for scene in SCENES[:8]] + SCENES[:8]
    every = trained.captions(scenes, num_captions=50, skip_repeats=False)
    kept = trained.captions(scenes, num_captions=3)
    for scene, captions, found in zip(scenes, every, kept, strict=True):
        graphs, by_text = set(), {}
        for caption in captions:
            if (graph := frozenset(scene.ocr[n].text.lower() for n in caption.graph)) not in graphs:
                graphs.add(graph)
                by_text.setdefault(caption.text, caption)
        assert found == list(by_text.values())[:3]
    assert kept != [image[:3] for image in every]


def test_a_named_anchor_comes_first_and_changes_nothing_elsewhere(trained):
    scenes = SCENES[:2]
    usual = trained.captions(scenes, num_captions=50, skip_repeats=False)
    named = [scenes[0].ocr[usual[0][-1].anchor].text.swapcase()]
    found = trained.captions(scenes, anchor_words=named, num_captions=2, skip_repeats=False)
    assert found == [[usual[0][-1], usual[0][0]], usual[1][:2]]


def test_further_anchors_may_have_a_threshold_of_their_own(trained):
    settings = {"graph_threshold": 0, "further_threshold": 1, "skip_repeats": False}
    for scene, (first, second) in zip(
        SCENES[:4], trained.captions(SCENES[:4], num_captions=2, **settings), strict=True
    ):
        assert (first.graph, second.graph) == (list(range(len(scene.ocr))), [second.anchor])
