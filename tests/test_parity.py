"""Our network against MMF's own m4c_captioner, and our question against transformers' models."""

import random
from dataclasses import replace

import pytest
import torch
from mmf.modules.losses import M4CDecodingBCEWithMaskLoss
from transformers import AutoModel

from benchmarks.decoding import captions, decode
from benchmarks.peer import build_mmf_model, m4c_settings, mmf_inputs, mmf_lesson, our_copy
from benchmarks.synthetic import paper_batcher, random_scene
from mmf_textcap.checkpoints.foreign.m4c_weights import convert_m4c
from mmf_textcap.data.records import Record
from mmf_textcap.errors import InputError
from mmf_textcap.layers.losses import word_loss
from mmf_textcap.models.m4c.text_encoder import EmptyQuestion, load_text_encoder
from mmf_textcap.text.vocabulary import SPECIALS, UNKNOWN, Vocabulary

WORDS = [*SPECIALS, "a", "sign", "that", "says", "no", "text", "and", "more", "beer"]
SMALL = m4c_settings(
    fc7_size=16,
    transformer={"hidden_size": 64, "layers": 2, "heads": 4, "feed_forward_size": 64, "dropout": 0},
    text_encoder={"layers": 1, "feed_forward_size": 16, "dropout": 0},
)


def lessons(vocabulary, counts, objects):
    """Scenes with these numbers of OCR tokens, and captions that depend on them."""
    rng, records = random.Random(0), []
    for number, count in enumerate(counts):
        words = ["beer", *(f"w{rng.randrange(1000)}" for _ in range(count))][:count]
        said = " ".join(words[: 1 + number % 4])
        caption = f"{'a sign that says ' * (number % 2)}{said}{' and more' * (number % 3)}"
        scene = random_scene(str(number), words, objects - number % 3)
        records.append(Record(scene, [caption if count else "no text"], []))
    batcher = paper_batcher(vocabulary)
    targets = batcher.targets(records, [record.captions for record in records])
    return batcher.batch([record.scene for record in records]), targets


def test_logits_equal_mmfs_at_the_papers_size():
    vocabulary = Vocabulary(WORDS + [f"word{n}" for n in range(6736 - len(WORDS))])
    batch, targets = lessons(vocabulary, [13, 0, 60, 1], objects=100)
    theirs = build_mmf_model(m4c_settings(), len(vocabulary)).eval()
    with torch.no_grad():
        for parameter in theirs.parameters():  # no bias or gain keeps its neutral value
            parameter += torch.randn_like(parameter) * (0.1 if parameter.dim() == 1 else 0.005)
        ours = our_copy(theirs, m4c_settings())
        found = ours.teacher_force(ours.prefill(batch), targets).caption.scores
        theirs.training = True  # teacher forcing, while its parts keep dropout off
        expected = theirs(mmf_lesson(batch, targets, len(vocabulary), 100))["scores"]
    expected = expected[:, : targets.step_mask.size(1)][targets.step_mask]
    real = expected > -5000  # neither padding nor <unk>, which MMF overwrites
    assert (real.sum(1) >= len(vocabulary) - 1).all()
    assert (found - expected)[real].abs().max() < 1e-4
    real[:, UNKNOWN] = True
    assert (found[~real] < -5000).all()


def test_loss_and_gradients_equal_mmfs():
    batch, targets = lessons(Vocabulary(WORDS), [5, 0, 3, 8], objects=6)
    theirs = build_mmf_model(SMALL, len(WORDS)).train()
    theirs.remove_unk_in_pred = False
    ours = our_copy(theirs, SMALL)
    inputs = mmf_lesson(batch, targets, len(WORDS), 6)
    expected = M4CDecodingBCEWithMaskLoss()(inputs, theirs(inputs))
    found = word_loss(ours.teacher_force(ours.prefill(batch), targets).caption)
    (expected + found).backward()
    assert found.item() == pytest.approx(expected.item(), rel=1e-5)
    gradients = convert_m4c({n: p.grad for n, p in theirs.named_parameters()}, SMALL, "gradients")
    found = {name: parameter.grad for name, parameter in ours.named_parameters()}
    torch.testing.assert_close(found, gradients, atol=2e-5, rtol=1e-3)


def test_captions_equal_mmfs_with_weights_that_mmf_trained():
    vocabulary = Vocabulary(WORDS)
    batch, targets = lessons(vocabulary, [4, 0, 6, 5, 2, 7, 4, 9], objects=6)
    theirs = build_mmf_model(SMALL, len(WORDS)).train()
    inputs = mmf_lesson(batch, targets, len(WORDS), 6)
    optimizer = torch.optim.Adam(
        [p for n, p in theirs.named_parameters() if "text_bert" not in n], 3e-3
    )
    theirs.text_bert.requires_grad_(False)
    for _ in range(150):
        optimizer.zero_grad()
        M4CDecodingBCEWithMaskLoss()(inputs, theirs(inputs)).backward()
        optimizer.step()

    batch, _ = lessons(vocabulary, [4, 0, 6, 5, 2, 7, 4, 9, 3, 11, 1, 60], objects=6)
    with torch.no_grad():
        expected = captions(theirs.eval()(mmf_inputs(batch, 6))["scores"].argmax(-1))
        assert captions(decode(our_copy(theirs, SMALL), batch, vocabulary)) == expected
    assert len(set(map(len, expected))) >= 4
    assert sum(max(caption) >= len(WORDS) for caption in expected) >= 6


def test_conversion_accounts_for_every_key():
    weights = build_mmf_model(SMALL, len(WORDS)).state_dict()
    with pytest.raises(InputError, match=r"no place for, such as mmt\.encoder\.layer\.1"):
        convert_m4c(weights, replace(SMALL, transformer=replace(SMALL.transformer, layers=1)), "it")
    del weights["ocr_ptr_net.key.bias"]
    with pytest.raises(InputError, match=r"no weight ocr_ptr_net\.key\.bias"):
        convert_m4c(weights, SMALL, "it")


@pytest.mark.parametrize(
    ("name", "token_types"),
    [("distilbert/distilbert-base-cased", False), ("google-bert/bert-base-uncased", True)],
)
def test_the_question_is_the_real_models_third_layer(name, token_types):
    config = replace(m4c_settings().text_encoder, token_types=token_types)
    question = EmptyQuestion(config, 768).eval()
    load_text_encoder(question, config, name)
    real = AutoModel.from_pretrained(name)(torch.tensor([[101, 102]]), output_hidden_states=True)
    torch.testing.assert_close(question(), real.hidden_states[3], atol=1e-4, rtol=0)
    with pytest.raises(InputError, match="heads=12"):
        load_text_encoder(question, replace(config, heads=4), name)
