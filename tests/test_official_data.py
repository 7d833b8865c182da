"""Which boxes and files a run on the official layout takes."""

import pickle
from pathlib import Path

import lmdb
import numpy as np
import pytest
import torch

from mmf_textcap.data.formats.official import OfficialFiles, read_official
from mmf_textcap.errors import InputError
from mmf_textcap.layers.embeddings import SceneEmbedding
from tests import official_files
from tests.commands import predict, refusal, run

OWN = {"bbox": np.tile([20.0, 10, 100, 40], (100, 1)), "image_width": 200, "image_height": 50}
FRACTIONS = pytest.approx([0.1, 0.2, 0.5, 0.8])


def write_store(path, kind, own):
    features = official_files.all_features("object_features")
    if kind == "lmdb":
        with lmdb.open(str(path), map_size=10**8) as store, store.begin(write=True) as writer:
            for key, rows in features.items():
                writer.put(key.encode(), pickle.dumps({"features": rows, **own}))
        return
    for key, rows in features.items():
        (path / key).parent.mkdir(parents=True, exist_ok=True)
        np.save(path / key, rows)
        np.save(path / f"{key}_info", np.array(own))


def first_box(kind, own):
    official_files.write_imdb(Path("imdb.npy"), "train")
    write_store(store := Path("store"), kind, own)
    split = read_official([OfficialFiles(Path("imdb.npy"), store, store)], "fc6")
    return split.entries[0].load().object_boxes[0].tolist()


@pytest.mark.parametrize("kind", ["lmdb", "folder"])
def test_a_stores_own_boxes_come_before_the_annotations(kind):
    assert first_box(kind, OWN) == FRACTIONS


def test_boxes_without_an_image_size_are_passed_over():
    _, scene = next(official_files.images("train"))
    assert first_box("lmdb", OWN | {"image_width": None}) == scene.object_boxes[0].tolist()


def test_too_few_boxes_are_refused():
    with pytest.raises(InputError, match="lacks a bbox for each row"):
        first_box("lmdb", OWN | {"bbox": OWN["bbox"][:5]})


def test_weights_keep_the_boxes_that_they_learnt(monkeypatch):
    official_files.write_annotations(Path("data/textcaps/defaults/annotations"))
    write_store(Path("store"), "lmdb", OWN)
    Path("words.txt").write_text("\n".join(official_files.WORDS))
    stores = "{train: ['store,store'], val: ['store,store']}"
    processors = "{context_processor: null, answer_processor: {params: {vocab_file: words.txt}}}"
    data = f"{{data_dir: data, features: {stores}, processors: {processors}}}"
    size = "{hidden_size: 16, layers: 1, heads: 2, feed_forward_size: 16}"
    seen, embed = [], SceneEmbedding.forward
    monkeypatch.setattr(
        SceneEmbedding, "forward", lambda own, b: seen.append(b.object_boxes[0]) or embed(own, b)
    )
    run(
        "config=projects/anchor_captioner/defaults.yaml",
        f"dataset_config.textcaps_ocr={data}",
        f"model_config.anchor_captioner={{transformer: {size}, fc7_size: 0}}",
        "training={max_updates: 1, num_workers: 0}",
    )
    predict("config=save/config.yaml")
    assert all(box.tolist() == FRACTIONS for box in seen)

    earlier = torch.load("save/best.ckpt")
    earlier["model"]["_extra_state"]["format_version"] = 3
    torch.save(earlier, "save/best.ckpt")
    predict("config=save/config.yaml")
    assert seen[-1].tolist() == next(official_files.images("val"))[1].object_boxes[0].tolist()


def test_fc7_is_not_fetched_for_a_network_without_it():
    config = "config=projects/anchor_captioner/defaults.yaml"
    assert "fc7_w.pkl" in refusal(run, config)
    assert "fc7_w.pkl" not in refusal(run, config, "model_config.anchor_captioner.fc7_size=0")
