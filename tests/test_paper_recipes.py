"""Each defaults.yaml at the paper's size, on files in the official layout served on loopback."""

import pickle
import shutil
from pathlib import Path

import pytest
import torch
from omegaconf import OmegaConf
from transformers import AutoModel

from benchmarks.peer import mmf_model_config
from tests import official_files
from tests.commands import MODELS, predict, refusal, run, weights
from tests.test_parity import SMALL

ANNOTATIONS = "data/datasets/textcaps/defaults/annotations"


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


def test_mmfs_own_captioner_and_data_set_train_with_our_processors(tree, cache):
    shutil.copytree(tree, cache)
    shipped = OmegaConf.load(Path(__file__).parents[1] / "configs/datasets/textcaps_ocr.yaml")
    ours = shipped.dataset_config.textcaps_ocr
    processors = OmegaConf.to_container(ours.processors) | {
        "text_processor": {"type": "distilbert_text", "params": {"max_seq_length": 3}},
        "copy_processor": {"type": "copy", "params": {"max_length": 100}},
        "ocr_token_processor": {"type": "simple_word", "params": {}},
    }
    dataset = {
        "data_dir": "${env.data_dir}/datasets",
        "annotations": ours.annotations,
        "features": ours.features,
        "processors": processors,
        "max_features": 100,
        **dict.fromkeys(["use_features", "use_ocr", "use_ocr_info", "use_order_vectors"], True),
        **dict.fromkeys(["use_images", "depth_first", "fast_read"], False),
    }
    model = mmf_model_config(SMALL, cache / "data") | {"losses": ["m4c_decoding_bce_with_mask"]}
    experiment = {
        "model": "m4c_captioner",
        "datasets": "textcaps",
        "run_type": "train",
        "model_config": {"m4c_captioner": model},
        "dataset_config": {"textcaps": dataset},
        "optimizer": {"type": "Adam", "params": {"lr": 1e-3}},
        "training": {"batch_size": 4, "max_updates": 2, "num_workers": 0},
    }
    OmegaConf.save(experiment, "theirs.yaml")
    run("config=theirs.yaml")
    assert "mmt.encoder.layer.0.output.dense.weight" in weights("save/best.ckpt")
    message = refusal(predict, "config=projects/anchor_captioner/demo.yaml")
    assert "is for MMF's m4c_captioner, not for anchor_captioner" in message
