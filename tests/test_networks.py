"""What must hold for all networks, on weights trained until they write varied captions."""

from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from mmf_textcap.layers import losses
from mmf_textcap.layers.packing import MASKED, Packing
from mmf_textcap.layers.pointer import merge_scores
from mmf_textcap.text.vocabulary import END
from tests.trained import BATCHER, RECORDS, SCENES, STEPS, VARIANTS, V, trained_variant


@pytest.fixture(scope="module", params=VARIANTS)
def trained(request):
    return trained_variant(request.param)


def test_a_beam_of_one_equals_greedy_recomputing_of_each_image_alone(trained):
    decoded = trained.decode(SCENES)
    lengths = set()
    for scene, (indices,), score in zip(SCENES, decoded.indices, decoded.scores, strict=True):
        expected, expected_score = trained.greedy(scene)
        assert indices.tolist() == expected + [END] * (STEPS - len(expected))
        assert score.item() == pytest.approx(expected_score, abs=1e-3)
        assert max(expected) < V + len(scene.ocr)
        lengths.add(len(expected))
    assert len(lengths) >= 4, "captions must leave the batch at different steps"
    assert (decoded.indices >= V).any(2).sum() >= 8


@pytest.mark.parametrize("decoding", [{}, {"num_captions": 3, "beam_size": 3}])
def test_batch_order_and_neighbours_do_not_change_a_caption(trained, decoding):
    together = trained.captions(SCENES, **decoding)
    for _ in range(3):
        chosen = torch.randperm(len(SCENES))[:7]
        apart = trained.captions([SCENES[n] for n in chosen], **decoding)
        assert apart == [together[n] for n in chosen]


def test_finished_captions_leave_the_batch(trained, monkeypatch):
    sizes, step = [], trained.network.step
    monkeypatch.setattr(trained.network, "step", lambda s, p: sizes.append(len(p)) or step(s, p))
    indices = trained.decode(SCENES).indices
    assert sum(sizes) == ((indices != END).sum(2) + 1).clamp(max=STEPS).sum()


def test_training_never_sees_later_words(trained):
    network, targets = trained.network, trained.targets
    changed = targets.word_ids.clone()
    changed[:, 3:] = changed[:, 3:].flip(0).clamp(min=4)
    state, packing = network.prefill(trained.batch), Packing(targets.step_mask)
    before, after = (
        packing.pad(network.teacher_force(state, replace(targets, word_ids=ids)).caption.scores)
        for ids in (targets.word_ids, changed)
    )
    torch.testing.assert_close(before[:, :4], after[:, :4])
    assert not torch.allclose(before[:, 4], after[:, 4])


def test_every_weight_learns_even_beside_empty_images(trained, request):
    records = [replace(RECORDS[0], scene=scene) for scene in SCENES[-5:]]
    targets = BATCHER.targets(records, [RECORDS[0].captions[1:2]] * 5)
    trained.network.zero_grad()
    trained.loss(trained.batcher.batch(SCENES[-5:]), targets).backward()
    for name, parameter in trained.network.named_parameters():
        if name == "proposal.anchor_score.bias":
            continue
        assert parameter.grad.isfinite().all(), name
        unused = "separate" in request.node.name and name.startswith("visual_words.ocr_norm")
        assert parameter.grad.any() or name.endswith("bias") or unused, name


def test_a_batch_with_no_objects_and_no_text_has_a_finite_loss(trained):
    empty = replace(RECORDS[0], scene=SCENES[-2])
    loss = trained.loss(trained.batcher.batch([empty.scene]), BATCHER.targets([empty], [["a box"]]))
    assert loss.isfinite()


def test_only_cnmt_embeds_confidence(trained, request):
    doubtful = replace(trained.batch, ocr_confidence=trained.batch.ocr_confidence / 10)
    embed = getattr(trained.network, "m4c", trained.network).scene
    same = torch.equal(embed(doubtful)[1], embed(trained.batch)[1])
    assert same == ("l_cnmt" not in request.node.name)


def test_anchor_and_graph_losses_are_binary_cross_entropies_without_padding():
    mask = torch.tensor([[True, True, True, False], [True, True, False, False]])
    labels = torch.tensor([[False, True, False, False], [False] * 4])
    tokens = losses.TokenScores(torch.randn(2, 4).masked_fill(~mask, MASKED), labels, mask)
    anchor = F.binary_cross_entropy(tokens.scores[0].softmax(0), labels[0].float(), reduction="sum")
    torch.testing.assert_close(losses.anchor_loss(tokens), anchor / 2)
    graph = F.binary_cross_entropy(tokens.scores[mask].sigmoid(), labels[mask].float())
    torch.testing.assert_close(losses.graph_loss(tokens), graph)


def test_merging_adds_every_twin_to_its_word():
    words, copies = torch.zeros(1, 6), torch.tensor([[1.0, 2.0, 4.0, MASKED]])
    merged = merge_scores(words, copies, ocr_word_ids=torch.tensor([[5, 7, 5, 9]]))
    assert merged.tolist() == [[0, 0, 0, 0, 0, 5]]
