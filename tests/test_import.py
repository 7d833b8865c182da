"""`textcap import`, on checkpoints that MMF's own trainer wrote."""

import collections
import json
import shutil
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf

from benchmarks.peer import mmf_model_config
from mmf_textcap.cli.main import main
from mmf_textcap.resources import shipped
from tests import official_files
from tests.commands import predict, refusal, run, weights
from tests.pages import commands_of, execute
from tests.test_data import MakesFolder
from tests.test_parity import SMALL

WORDS = official_files.WORDS


class Writes:
    def __reduce__(self):
        return open, ("ran", "w")


def mmf_experiment(cache):
    """MMF's own captioner and data set. Our processors stand in for those that need compiling."""
    ours = OmegaConf.load(shipped("configs/datasets/textcaps_ocr.yaml")).dataset_config.textcaps_ocr
    processors = OmegaConf.to_container(ours.processors) | {
        "text_processor": {"type": "distilbert_text", "params": {"max_seq_length": 3}},
        "copy_processor": {"type": "copy", "params": {"max_length": 100}},
        "ocr_token_processor": {"type": "simple_word", "params": {}},
    }
    processors["answer_processor"]["params"] |= {
        "vocab_file": f"{cache}/words.txt",
        "max_copy_steps": 7,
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
    model["text_bert"] |= {"vocab_size": 103, "max_position_embeddings": 3}
    return {
        "model": "m4c_captioner",
        "datasets": "textcaps",
        "run_type": "train",
        "model_config": {"m4c_captioner": model},
        "dataset_config": {"textcaps": dataset},
        "optimizer": {"type": "Adam", "params": {"lr": 2e-3}},
        "training": {"batch_size": 4, "max_updates": 60, "num_workers": 0, "seed": 1},
    }


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("import")
    official_files.write_tree(folder)
    (folder / "words.txt").write_text("\n".join(WORDS))
    OmegaConf.save(mmf_experiment(folder), folder / "theirs.yaml")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMF_CACHE_DIR", str(folder))
        run(f"config={folder}/theirs.yaml", f"env.save_dir={folder}/save")
        yield folder
    shutil.rmtree(folder)


@pytest.fixture
def content(home):
    return torch.load(home / "save/current.ckpt")


@pytest.fixture
def convert(home):
    def command(path, *options):
        shutil.rmtree("run", ignore_errors=True)
        main(["import", str(path), f"--vocab={home}/words.txt", "--out=run", *options])
        return weights("run/best.ckpt")

    return command


def assert_same(found, expected):
    assert found.pop("_extra_state") == expected["_extra_state"]
    torch.testing.assert_close(found, {key: expected[key] for key in found}, atol=0, rtol=0)


def test_an_imported_checkpoint_gives_mmfs_words(home, convert):
    checkpoint = f"checkpoint.resume_file={home}/save/current.ckpt"
    convert(home / "save/current.ckpt")
    written = []
    for split in ("run_type=val", "run_type=test"):
        theirs = predict(f"config={home}/theirs.yaml", checkpoint, split)
        assert predict("config=run/config.yaml", split, "training.num_workers=0") == theirs
        written += theirs
    assert len({entry["caption"] for entry in written}) > 1
    assert any("OCR" in entry["pred_source"] for entry in written)

    main(["export", "run", "--out=model"])
    assert predict("config=run/config.yaml", split, "env.save_dir=model") == theirs
    Path("photo.jpg").touch()
    message = refusal(main, ["caption", "photo.jpg", "--checkpoint=model"])
    assert "trained on detectron-fc6 features, and their extractor cannot be run" in message

    message = refusal(predict, "config=projects/anchor_captioner/demo.yaml", checkpoint)
    assert "is for MMF's m4c_captioner, not for anchor_captioner" in message
    glove = "dataset_config.textcaps_ocr.word_vectors=glove.6B.300d.txt"
    assert "word_vectors=fasttext where this has glove" in refusal(
        predict, "config=run/config.yaml", glove
    )


@pytest.mark.parametrize("is_zip", [True, False])
def test_old_names_and_python_objects_give_the_same_run(
    home, convert, content, monkeypatch, is_zip
):
    expected = convert(home / "save/current.ckpt")
    node = type("ConfigNode", (collections.OrderedDict,), {"__module__": "old_pythia"})
    monkeypatch.setitem(sys.modules, "old_pythia", ModuleType("old_pythia"))
    sys.modules["old_pythia"].ConfigNode = node
    stored = content["config"]
    pythia = node(
        model_attributes=node(stored["model_config"]), dataset_attributes=stored["dataset_config"]
    )
    renamed = {f"module.{k.replace('.module.lc', '.lc')}": v for k, v in content["model"].items()}
    for config in (pythia, OmegaConf.create(stored)):
        old = {"model": renamed, "config": config, "best": np.float64(1), "trap": Writes()}
        torch.save(old, "old.ckpt", _use_new_zipfile_serialization=is_zip)
        assert_same(convert("old.ckpt"), expected)
    torch.save(old | {"trap": MakesFolder()}, "os.ckpt", _use_new_zipfile_serialization=is_zip)
    assert "asks to run code" in refusal(convert, "os.ckpt")
    assert not Path("ran").exists()


def test_the_manuals_commands_import_and_predict(home):
    (_, _, archive, _, vocabulary, *_), _ = commands = commands_of("docs/importing.md")
    Path("zoo").mkdir()
    shutil.copy(home / "save/current.ckpt", "zoo/m4c.pth")
    Path(archive).write_bytes(official_files.tar({"m4c_captioner": Path("zoo")}))
    shutil.copy(home / "words.txt", vocabulary)
    for command in commands:
        execute(*command)
    assert len(json.loads(next(Path("save/m4c").rglob("reports/*.json")).read_text())) == 4


def test_the_zoos_archive_is_read_with_its_config_and_names_its_features(home, convert, content):
    Path("zoo").mkdir()
    torch.save(content["model"], "zoo/m4c.pth")
    config = json.dumps(content["config"]).replace(
        "textvqa/defaults/features", "textvqa/caffe2/features"
    )
    Path("zoo/config.yaml").write_text(config)
    Path("zoo.tar.gz").write_bytes(official_files.tar({"m4c_captioner": Path("zoo")}))
    expected = convert(home / "save/current.ckpt", "--features=caffe2")
    for path in ("zoo", "zoo.tar.gz"):
        assert_same(convert(path), expected)
    assert "textvqa/caffe2/features" in refusal(predict, "config=run/config.yaml")
    other = "dataset_config.textcaps_ocr.extractor=detectron-fc6"
    convert(home / "save/current.ckpt", "--features=defaults")
    assert len(predict("config=run/config.yaml", other, "training.num_workers=0")) == 4


def test_cnmts_keys_make_an_l_cnmt_that_merges_and_asks_one_token(home, convert, content):
    theirs = {k.replace("classifier.module", "classifier"): v for k, v in content["model"].items()}
    theirs["linear_ocr_conf_to_mmt_in.weight"] = torch.randn(64, 1)
    for key in (
        "linear_ocr_conf_to_mmt_in.bias",
        "ocr_conf_layer_norm.weight",
        "ocr_conf_layer_norm.bias",
    ):
        theirs[key] = torch.randn(64)
    torch.save(content | {"model": theirs}, "cnmt.ckpt")
    found = convert("cnmt.ckpt")
    assert found["_extra_state"]["network"]["merge_scores"]
    words = theirs["text_bert.embeddings.word_embeddings.weight"]
    assert torch.equal(found["network.question.words.weight"], words[[101]])
    assert torch.equal(
        found["network.scene.ocr_confidence.norm.bias"], theirs["ocr_conf_layer_norm.bias"]
    )
    official_files.write_annotations(home / f"{official_files.ANNOTATIONS}_cnmt", confidence=True)
    assert len(predict("config=run/config.yaml", "training.num_workers=0")) == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda c: c["model"].update({"gpn.weight": torch.ones(1)}),
            "no place for, such as gpn.weight",
        ),
        (lambda c: c["model"].pop("ocr_ptr_net.key.bias"), "no weight ocr_ptr_net.key.bias"),
        (lambda c: c.update(model={"fc.weight": torch.ones(1)}), "Give M4C-Captioner or CNMT"),
        (
            lambda c: c["model"].update({"classifier.module.weight": torch.ones(5, 64)}),
            "knows 5 words",
        ),
        (lambda c: c["model"].update({"ocr_ptr_net.key.bias": torch.ones(3)}), "the shape (3,)"),
        (
            lambda c: c["config"]["model_config"]["m4c_captioner"]["ocr"].update(
                remove_ocr_phoc=True
            ),
            "trained with remove_ocr_phoc",
        ),
        (lambda c: c.update(model=[1]), "is not a checkpoint"),
    ],
)
def test_what_does_not_fit_is_refused_and_nothing_is_written(convert, content, change, message):
    change(content)
    torch.save(content, "bad.ckpt")
    assert message in refusal(convert, "bad.ckpt")
    assert not Path("run").exists()
