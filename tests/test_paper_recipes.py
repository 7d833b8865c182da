"""Each defaults.yaml at the paper's size, on files in the official layout served on loopback."""

import pickle
import shutil
from pathlib import Path

import pytest
import torch
from transformers import AutoModel

from tests import official_files
from tests.commands import MODELS, predict, refusal, run, weights
from tests.official_files import ANNOTATIONS


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("official")
    official_files.write_tree(folder)
    return folder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MMF_CACHE_DIR", str(tmp_path / "cache"))
    yield tmp_path / "cache"
    shutil.rmtree(tmp_path / "save", ignore_errors=True)  # gigabytes


@pytest.mark.parametrize("model", MODELS)
def test_downloads_trains_and_predicts(model, tree, cache, mirror, capsys):
    settings = [f"config=projects/{model}/defaults.yaml", "training.batch_size=2"]
    settings += ["checkpoint.max_to_keep=0", "training.num_workers=0"]
    settings += ["training.max_updates=2", *official_files.serve_tree(tree, mirror)]
    if model == "l_cnmt":
        assert "github.com/wzk1015/CNMT" in refusal(run, *settings)
        assert not mirror.ranges
        official_files.write_annotations(cache / f"{ANNOTATIONS}_cnmt", confidence=True)
    run(*settings)
    assert "MB in all" in capsys.readouterr().out

    trained = weights("save/best.ckpt")
    assert trained["network.classifier.weight"].shape == (6736, 768)
    assert trained["network.scene.ocr_content.linear.weight"].shape == (768, 300 + 604 + 2048)
    assert ("network.scene.ocr_confidence.linear.weight" in trained) == (model == "l_cnmt")
    fc7 = pickle.loads((tree / "data/models/detectron.vmb_weights/fc7_w.pkl").read_bytes())
    moved = (trained["network.scene.object_appearance.fc7.weight"] - torch.tensor(fc7)).abs().max()
    assert 0 < moved < 1e-5  # two warm-up updates at a tenth of the rate
    if model != "anchor_captioner":
        real = AutoModel.from_pretrained("distilbert/distilbert-base-cased").transformer.layer[2]
        ours = trained["network.question.transformer.layers.2.expand.weight"]
        assert 0 < (ours - real.ffn.lin1.weight).abs().max() < 1e-5

    for split in ("val", "test"):
        entries = predict(*settings, f"model={model}", "datasets=textcaps", f"run_type={split}")
        ids = [scene.image_id for _, scene in official_files.images(split)]
        assert [entry["image_id"] for entry in entries] == ids
        assert [entry["caption_id"] for entry in entries] == list(range(200000001, 200000005))
        assert all(entry["caption"] and entry["pred_source"] for entry in entries)


@pytest.mark.parametrize("model", MODELS)
def test_without_a_network_one_message_lists_everything(model, cache):
    message = refusal(run, f"config=projects/{model}/defaults.yaml")
    vectors = "wiki.en.bin" if model == "anchor_captioner" else "glove.6B.300d.txt"
    names = ["imdb_train.npy", "detectron.lmdb", "ocr_en_frcn_features.lmdb", "fc7_w.pkl", vectors]
    for name in [*names, "vocab_textcaps_threshold_10.txt"]:
        assert any(str(cache) in line and line.endswith(name) for line in message.splitlines())
    assert "mmf_run config=projects/anchor_captioner/demo.yaml" in message
    assert not list(Path("save").rglob("*.ckpt"))


def test_l_cnmt_refuses_annotations_without_confidences(tree, cache):
    shutil.copytree(tree, cache)
    shutil.copytree(cache / ANNOTATIONS, cache / f"{ANNOTATIONS}_cnmt")
    assert "imdb_train.npy has no ocr_confidence" in refusal(run, "model=l_cnmt")


def test_coco_is_downloaded_and_predicted(tree, mirror):
    tiny = "{hidden_size: 16, layers: 1, heads: 2, feed_forward_size: 16}"
    settings = ["config=projects/anchor_captioner/coco.yaml", "training.max_updates=1"]
    settings += [f"model_config.anchor_captioner.transformer={tiny}", "training.num_workers=0"]
    settings += official_files.serve_tree(tree, mirror)
    run(*settings)
    assert [e["image_id"] for e in predict(*settings, "run_type=test")] == ["2000", "2001"]
