"""Updates, validation and what a run shows of itself, in one process and in two."""

import json
import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mmf_textcap.training.order import Order
from tests import user_parts
from tests.commands import (
    TORCHRUN,
    assert_same_weights,
    curves,
    files,
    predict,
    quick,
    refusal,
    run,
    script,
    weights,
)

# Plain gradient steps, so that the weights show any difference. The third has a single caption.
EXACT = [
    "dataset_config.ocr_captions.scenes={train: 5, val: 7, test: 1}",
    "optimizer={type: SGD, params: {lr: 0.05}}",
    "training={use_warmup: false, max_grad_l2_norm: 100, log_interval: 1}",
    "training.max_updates=4",
    "training.batch_size=12",
    "evaluation.metrics=[cider,bleu4,graph_f1]",
]


def probed(breaks="null"):
    assert user_parts.Probe
    return f"model_config.l_m4c.losses=[caption_bce,{{type: probe, params: {{breaks: {breaks}}}}}]"


@pytest.fixture(scope="module")
def large_batch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    run(*quick("anchor_captioner", *EXACT, f"env.save_dir={folder}"))
    return folder


def assert_same_updates(large_batch):
    assert_same_weights("run/current.ckpt", large_batch / "current.ckpt", tolerance=1e-5)
    for found, expected in zip(curves("run"), curves(large_batch), strict=True):
        assert found.pop("split") == expected.pop("split")
        assert found == pytest.approx(expected, rel=1e-4)
    assert curves("run")[0]["grad_norm"] > 1


def test_accumulation_gives_the_update_of_one_large_batch(large_batch):
    run(*quick("anchor_captioner", *EXACT, "training.batch_size=3", "training.update_frequency=4"))
    assert_same_updates(large_batch)


def test_two_processes_give_the_updates_scores_and_predictions_of_one(large_batch):
    settings = quick(
        "anchor_captioner", *EXACT, "training.batch_size=4", "training.update_frequency=3"
    )
    assert script(*TORCHRUN, "mmf_textcap.run", *settings).count("Finished run") == 1
    assert_same_updates(large_batch)
    script(
        "mmf_predict", "config=run/config.yaml", "distributed.world_size=2", "env.report_dir=two"
    )
    (path,) = Path("two").iterdir()
    assert len(entries := json.loads(path.read_text())) == 7
    assert entries == predict("config=run/config.yaml")


def test_processes_draw_their_own_dropout_and_fail_with_one_message():
    Path("mine").mkdir()
    Path("mine/__init__.py").write_text(Path(user_parts.__file__).read_text())
    settings = quick("l_m4c", probed("train"), "env.user_dir=mine/", "distributed.world_size=2")
    assert script("mmf_run", *settings, status=1).count("error: The loss is nan at update 1") == 1
    assert Path("probe_train_0").read_text() != Path("probe_train_1").read_text()


@given(*[st.integers(1, most) for most in (30, 6, 3, 4)])
def test_an_epoch_holds_every_example_once_however_it_is_divided(examples, size, batches, count):
    orders = [Order(examples, size, batches, 0, rank, count) for rank in range(count)]
    whole = Order(examples, size * batches, 1, 0).updates(1, 0)
    seen = []
    for _, expected, *shares in zip(
        range(orders[0].updates_per_epoch), whole, *(o.updates(1, 0) for o in orders), strict=False
    ):
        real = [
            b for s in shares for b, is_real in zip(s.batches, s.are_real, strict=True) if is_real
        ]
        assert sorted(key for batch in real for key in batch) == sorted(expected.batches[0])
        assert len({len(share.batches) for share in shares}) == 1
        seen += expected.batches[0]
    assert sorted(seen) == [(1, example) for example in range(examples)]


def test_the_same_seed_gives_the_same_run_with_any_workers():
    for folder, (seed, workers) in {"a": (0, 0), "b": (0, 2), "c": (1, 0)}.items():
        settings = [f"training.seed={seed}", f"training.num_workers={workers}"]
        dropout = "model_config.anchor_captioner.transformer.dropout=0.1"
        run(*quick("anchor_captioner", *settings, dropout, f"env.save_dir={folder}"))
    assert_same_weights("a/best.ckpt", "b/best.ckpt")
    assert curves("a") == curves("b") != curves("c")


@pytest.mark.parametrize(("key", "dtype"), [("bf16", "bfloat16"), ("fp16", "float16")])
def test_mixed_precision_follows_float32(large_batch, key, dtype):
    probe = (
        "model_config.anchor_captioner.losses=[anchor_bce,graph_bce,draft_bce,caption_bce,probe]"
    )
    run(*quick("anchor_captioner", *EXACT, probe, f"training.{key}=true"))
    assert Path("probe_train_0").read_text().startswith(f"torch.{dtype} ")
    assert curves("run")[0]["total_loss"] == pytest.approx(
        curves(large_batch)[0]["total_loss"], rel=0.02
    )
    last = torch.load("run/current.ckpt")
    assert last["model"]["network.classifier.weight"].dtype == torch.float32
    assert bool(last["fp16_scaler"]) == (key == "fp16")
    assert len(predict("config=run/config.yaml")) == 7


@pytest.mark.parametrize(
    ("breaks", "message"),
    [
        ("train", "The loss is nan at update 4"),
        ("gradient", "The gradient is nan at update 4"),
        ("val", "The validation's total_loss is nan at update 5"),
    ],
)
def test_a_nan_stops_the_run_is_logged_and_changes_no_earlier_file(breaks, message):
    run(*quick("l_m4c"))
    before = files("run")
    more = ["checkpoint.resume=true", "training.max_updates=5"]
    assert message in refusal(run, *quick("l_m4c", *more, probed(breaks)))
    assert message in Path("run/train.log").read_text()
    assert files("run") == before


def test_a_small_split_is_said_to_mean_little_and_one_image_is_refused():
    run(*quick("l_m4c"))
    assert "The val split is small" in Path("run/train.log").read_text()
    one = ["dataset_config.ocr_captions.scenes.val=1", "env.save_dir=other"]
    assert "one image, whose CIDEr is always 0" in refusal(run, *quick("l_m4c", *one))


def test_a_crash_reaches_the_log():
    with pytest.raises(ZeroDivisionError):
        run(*quick("l_m4c", probed("crash")))
    assert "ZeroDivisionError: in a user's loss" in Path("run/train.log").read_text()


@pytest.mark.parametrize("asked", [False, True])
def test_anomalies_are_detected_only_on_request(asked):
    run(*quick("l_m4c", probed(), f"training.detect_anomaly={asked}"))
    assert Path("probe_train_0").read_text().split()[1] == str(asked)


def test_a_metric_gets_its_params_and_all_rows():
    run(*quick("l_m4c", "evaluation.metrics=[cider,{type: rows, params: {factor: 5}}]"))
    assert curves("run")[-1]["rows"] == 35


def test_without_java_training_keeps_the_other_scores(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    settings = quick("l_m4c", "evaluation.metrics=[meteor,cider]")
    run(*settings)
    assert "METEOR needs Java" in capsys.readouterr().out
    assert curves("run")[-1]["meteor"] is None and curves("run")[-1]["cider"] >= 0
    by_meteor = ["training.early_stop.criteria=ocr_captions/meteor", "env.save_dir=other"]
    assert "meteor is nan" in refusal(run, *settings, *by_meteor)
    assert_same_weights("other/current.ckpt", "run/current.ckpt")


def test_tensorboard_gets_curves_and_captions():
    run(*quick("l_m4c", "training.tensorboard=true", "training.log_interval=1"))
    events = EventAccumulator("run/tensorboard").Reload()
    found = [event.value for event in events.Scalars("train/caption_bce")]
    assert found == pytest.approx([line["caption_bce"] for line in curves("run")[:3]])
    (text,) = events.Tensors("val/captions/text_summary")
    assert b"    val_00000  OCR: " in text.tensor_proto.string_val[0]


def test_a_terminal_shows_a_progress_bar_and_the_log():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    command = [Path(sys.executable).with_name("mmf_run"), *quick("l_m4c")]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how a terminal ends
            while chunk := os.read(ours, 1000):
                shown += chunk
    assert b"train: 100%" in shown and b"val/ocr_captions/cider" in shown


def test_git_is_never_asked_about_the_run(monkeypatch):
    monkeypatch.setattr("mmf.utils.checkpoint.git", object())  # any use of it raises
    run(*quick("l_m4c", "training.trainer=base_trainer"))
    assert weights("run/best.ckpt")
