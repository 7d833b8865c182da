"""No training is lost: kills, signals, full disks, and what a resumed run remembers."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.commands import assert_same_weights, curves, files, quick, refusal, run, script
from tests.test_data import ROWS, prepare

RESUME = "checkpoint.resume=true"
SIZES = "{hidden_size: 32, layers: 1, heads: 2, feed_forward_size: 32, dropout: 0.1}"
# Several epochs with a short last batch, dropout, accumulation and a changing rate.
LONG = quick(
    "anchor_captioner",
    f"model_config.anchor_captioner.transformer={SIZES}",
    "training.max_updates=100",
    "training.batch_size=7",
    "training.update_frequency=2",
    "training={log_interval: 1, checkpoint_interval: 2, evaluation_interval: 9, lr_steps: [40]}",
    "training.warmup_iterations=20",
)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    run(*LONG, f"env.save_dir={folder}")
    return folder


def assert_same_run(whole):
    for name in ("current.ckpt", "best.ckpt"):
        assert_same_weights(f"run/{name}", whole / name)
    assert curves("run") == curves(whole)
    assert {path.name for path in files("run")} == {path.name for path in files(whole)}


@pytest.mark.parametrize("workers", [0, 2])
def test_twenty_kills_change_nothing(whole, workers, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    script("python", "-m", "tests.killer", 20, *LONG, f"training.num_workers={workers}")
    assert int(Path("in_saves").read_text()) >= 2
    assert_same_run(whole)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_all_its_processes_saves_and_exits(whole, number):
    command = [Path(sys.executable).with_name("mmf_run"), *LONG, "training.num_workers=2"]
    command.append("training.checkpoint_interval=1000")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        assert any("progress: 3/100" in line for line in process.stdout)
        os.killpg(process.pid, number)
        ending, _ = process.communicate(timeout=60)
    assert process.returncode == 128 + number and "Traceback" not in ending
    saved = torch.load("run/current.ckpt")["num_updates"]
    assert f"Stopped at update {saved}." in ending and saved == curves("run")[-1]["update"]
    run(*LONG, RESUME)
    assert_same_run(whole)


def test_a_validation_that_a_signal_cut_short_is_made_up_for(whole, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        stop = "mmf_textcap.training.evaluation.evaluation_batches"
        patch.setattr(stop, lambda *_: signal.raise_signal(signal.SIGTERM) or [[(0, 0)]])
        run(*LONG)
    assert torch.load("run/current.ckpt")["num_updates"] == 9
    run(*LONG, RESUME)
    assert_same_run(whole)


def test_a_full_disk_leaves_the_last_checkpoint():
    run(*quick("l_m4c"))
    before, limits = files("run"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        message = refusal(run, *quick("l_m4c", RESUME, "training.max_updates=5"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Cannot write run/current.ckpt" in message
    changed = [path.name for path, content in files("run").items() if before.get(path) != content]
    assert changed == ["metrics.jsonl"]


def test_the_number_of_checkpoints_is_bounded_and_the_folder_describes_itself(whole):
    assert {path.stem for path in whole.glob("models/*")} == {"model_99", "model_100"}
    summary = json.loads((whole / "run.json").read_text())
    assert (summary["format_version"], summary["extractor"]) == (2, "thumbnails-8")
    assert summary["versions"]["torch"] in torch.__version__
    best = torch.load(whole / "best.ckpt")
    words = best["model"]["_extra_state"]["vocabulary"]
    assert (whole / "vocabulary.txt").read_text().splitlines() == words
    top = max((line for line in curves(whole) if line["split"] == "val"), key=lambda x: x["cider"])
    assert (top["update"], top["cider"]) == (best["num_updates"], best["best_metric_value"])


def test_a_complete_run_is_left_as_it_is_and_a_moved_one_resumes_where_it_is(whole, capsys):
    shutil.copytree(whole, "run")
    Path("run/anchor_captioner_final.pth").unlink()
    run("config=run/config.yaml", RESUME)
    assert "This run is complete" in capsys.readouterr().out
    assert_same_run(whole)
    assert "already has 100 updates" in refusal(run, *LONG, RESUME, "training.max_updates=50")
    other = "training.early_stop.criteria=ocr_captions/bleu4"
    assert "criteria=ocr_captions/cider" in refusal(run, *LONG, RESUME, other)
    assert "keeps its counts" in refusal(run, *LONG, RESUME, "checkpoint.reset.counts=true")


def test_patience_survives_resuming_and_saves_go_on_without_early_stopping():
    stopping = "training={evaluation_interval: 2, early_stop: {enabled: true, patience: 5}}"
    never_better = quick("l_m4c", "optimizer.params.lr=0", stopping)
    run(*never_better, "training.max_updates=6")
    for _ in range(2):
        run(*never_better, RESUME, "training.max_updates=20")
        assert torch.load("run/current.ckpt")["num_updates"] == 8
    assert "training.max_updates from 6 to 20" in Path("run/train.log").read_text()
    run(
        "config=run/config.yaml", RESUME, "training={max_updates: 12, early_stop: {enabled: false}}"
    )
    last = torch.load("run/current.ckpt")
    assert (last["num_updates"], last["best_update"]) == (12, 2)


def test_a_drawn_seed_is_kept_and_nothing_to_resume_is_said(capsys):
    run(*quick("l_m4c", RESUME, "training.seed=-1"))
    assert "holds no run to resume" in capsys.readouterr().err
    run(*quick("l_m4c", RESUME, "training.seed=-1", "training.max_updates=6"))
    seed = torch.load("run/models/model_3.ckpt")["config"]["training"]["seed"]
    run(*quick("l_m4c", f"training.seed={seed}", "training.max_updates=6", "env.save_dir=whole"))
    assert_same_weights("run/current.ckpt", "whole/current.ckpt")


def test_two_commands_cannot_train_in_one_folder():
    code = (
        "from pathlib import Path; from mmf_textcap.training.run_folder import RunFolder\n"
        "with RunFolder(Path('run')).claimed(): print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdin=-1, stdout=-1) as other:
        other.stdout.readline()
        assert "Another command is training in run" in refusal(run, *quick("l_m4c"))
        other.communicate(b"\n")


@pytest.mark.parametrize("more", [0, 1])
def test_on_data_that_was_prepared_anew_the_best_is_scored_again(more):
    def prepared(caption):
        shutil.rmtree("out", ignore_errors=True)
        prepare([row | {"reference_strs": [caption.format(*row["ocr_tokens"])]} for row in ROWS])

    settings = ["config=projects/l_m4c/small.yaml", "dataset_config.ocr_captions.root=out"]
    settings += ["env.save_dir=run", "training.evaluation_interval=20", RESUME]
    prepared("a can of {}")
    run(*settings, "training.max_updates=40")
    first, record = torch.load("run/best.ckpt"), json.loads(Path("run/run.json").read_text())
    prepared("{} a can of other words")
    run(*settings, f"training.max_updates={40 + 40 * more}")
    best, new = torch.load("run/best.ckpt"), json.loads(Path("run/run.json").read_text())
    assert best["best_metric_value"] < first["best_metric_value"]
    assert (best["num_updates"] > 40) == more
    assert new["validation"]["data"] != record["validation"]["data"]
    run(*settings, f"training.max_updates={40 + 40 * more}")
    assert Path("run/train.log").read_text().count("validated on other data") == 1
