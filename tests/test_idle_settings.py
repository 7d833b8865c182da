"""A setting takes effect, or is refused."""

import json
from pathlib import Path

import pytest
import torch

from mmf_textcap.plugin.configuration import load_yaml
from mmf_textcap.resources import shipped
from tests.commands import MODELS, curves, predict, quick, refusal, run, script

PROCESSORS = "dataset_config.ocr_captions.processors"


@pytest.mark.parametrize(
    "settings",
    [
        "training.fast_read=true",
        "checkpoint.resume_pretrained=true",
        "training.early_stop.patience=5",
        "training.lr_steps=[2] training.lr_scheduler=false",
        "training.warmup_iterations=2 training.use_warmup=false",
        "training.max_grad_l2_norm=1 training.clip_gradients=false",
        "training.update_frequency=2 training.trainer=base_trainer",
        "training.bf16=true training.trainer=base_trainer",
        "model_config.l_m4c.copy_classes=true",
        "model_config.l_m4c.finetune_lr_scale=1",
        "model_config.l_cnmt.merge_scores=true",
        "dataset_config.textcaps_ocr.use_ocr=false",
        f"{PROCESSORS}.phoc_processor.params.max_length=100",
        f"{PROCESSORS}.text_processor.type=phoc_ocr",
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(settings):
    key = settings.partition("=")[0]
    assert f"{key} would do nothing" in refusal(run, *quick("l_m4c", *settings.split()))


def test_it_is_refused_in_a_users_file_but_a_stored_run_still_opens():
    idle = {"includes": ["projects/l_m4c/demo.yaml"], "training": {"fast_read": True}}
    Path("mine.yaml").write_text(json.dumps(idle))
    assert "fast_read would do nothing" in refusal(run, *quick("l_m4c", "config=mine.yaml"))
    run(*quick("l_m4c"))
    stored = Path("run/config.yaml")
    stored.write_text(stored.read_text().replace("fast_read: false", "fast_read: true"))
    assert len(predict(f"config={stored}")) == 7


def test_cuda_without_a_gpu_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "there is no GPU" in refusal(run, *quick("l_m4c", "training.device=cuda"))


def test_a_learning_rate_of_zero_counts():
    run(*quick("l_m4c", "learning_rate=0", "training.log_interval=1"))
    assert curves("run")[0]["lr"] == 0


def test_processes_that_may_not_look_for_unused_weights_say_when_there_are_some():
    settings = ["training.find_unused_parameters=false", "distributed.world_size=2"]
    settings += ["model_config.anchor_captioner.losses=[draft_bce]", "training.device=cpu"]
    assert "weights are unused" in script(
        "mmf_run", *quick("anchor_captioner", *settings), status=1
    )


@pytest.mark.parametrize("model", MODELS)
def test_best_yaml_does_not_claim_to_copy_classes(model):
    assert (
        "copy_classes" not in load_yaml(shipped(f"projects/{model}/best.yaml")).model_config[model]
    )
