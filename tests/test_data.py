import json
import os
import pickle
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks.synthetic import paper_batcher
from mmf_textcap.cli.main import main
from mmf_textcap.data.formats.annotations import read_annotations
from mmf_textcap.data.formats.dataset_folder import read_prepared
from mmf_textcap.data.formats.official import OfficialFiles, read_official
from mmf_textcap.data.formats.pickles import load_npy, load_pickle
from mmf_textcap.data.records import Record
from mmf_textcap.data.scenes.generate import built_in_scenes, generate_scene
from mmf_textcap.data.stores.published import MmfStore
from mmf_textcap.errors import InputError
from mmf_textcap.structures import Scene
from mmf_textcap.text.vocabulary import Vocabulary
from tests import official_files
from tests.commands import refusal

BATCHER = paper_batcher(Vocabulary(official_files.WORDS))


def row(number, **changes):
    record = {
        "image_id": f"00{number}",
        "ocr_tokens": [f"Brand{number}"],
        "image_classes": ["Tin can"],
        "reference_strs": [f"A can of Brand{number}", "a café can"],
    }
    return {key: value for key, value in (record | changes).items() if value is not None}


ROWS = [row(number) for number in range(20)]


def prepare(content, *arguments, out="out", encoding="utf-8"):
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    Path("in.json").write_text(text, encoding=encoding)
    main(["prepare", "--train", "in.json", "--out", out, *arguments])
    return {path.name: path.read_bytes() for path in Path(out).iterdir()}


def per_caption(record):
    return [
        row(0) | record | {"caption_str": c, "reference_strs": None}
        for c in record["reference_strs"]
    ]


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (ROWS, "utf-8-sig"),
        (ROWS, "utf-16"),
        ({"Data": [{key.upper(): value for key, value in r.items()} for r in ROWS]}, "utf-8"),
        ([{}, *ROWS, None], "utf-8"),
        ([r | {"reference_strs": [*r["reference_strs"], " "]} for r in ROWS], "utf-8"),
        (
            [x | {"reference_strs": [x["caption_str"]]} for r in ROWS for x in per_caption(r)],
            "utf-8",
        ),
        ([line for r in ROWS for line in per_caption(r)], "utf-8"),
    ],
)
def test_files_as_people_save_them_prepare_alike(content, encoding):
    assert prepare(content, out="variant", encoding=encoding) == prepare({"data": ROWS})


def test_prepare_holds_out_images_and_keeps_ids_boxes_and_confidences(capsys):
    box = {"bounding_box": {"topLeftX": 0.25, "top_left_y": 0.5, "width": 0.5, "height": 0.25}}
    prepare([r | {"ocr_info": [box], "ocr_confidence": [0.5]} for r in ROWS])
    train, val = (read_prepared(Path("out"), name) for name in ("train", "val"))
    ids = [[entry.record.scene.image_id for entry in split.entries] for split in (train, val)]
    assert (len(ids[1]), sorted(ids[0] + ids[1])) == (2, sorted(r["image_id"] for r in ROWS))
    token = val.entries[0].load().ocr[0]
    assert (token.box, token.confidence) == ((0.25, 0.5, 0.75, 0.75), 0.5)
    assert "dataset_config.ocr_captions.root=out" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (row(99, image_id=None), "record 21 has no image_id"),
        (row(99, ocr_tokens=None), "(image 0099) has no ocr_tokens"),
        (row(99, ocr_tokens="one two"), "ocr_tokens that is not a list"),
        (row(99, reference_strs=None), "record 21 (image 0099) has no caption"),
        (row(99, reference_strs=["x" * 10_001]), "above the limit"),
        (row(99, ocr_normalized_boxes=[[0, 0, 1, 1]] * 2), "1 OCR tokens but 2 boxes"),
        (row(99, ocr_normalized_boxes=[[0, 0, 1]]), "unreadable ocr_normalized_boxes"),
        (row(99, ocr_normalized_boxes=[[10, 10, 90, 40]]), "boxes in pixels"),
        (row(99, ocr_confidence=[85]), "outside 0 to 1"),
        (row(99, ocr_confidence=[0.5]), "ocr_confidence is missing from image 000"),
        (row(3, ocr_tokens=["other"]), "other ocr_tokens"),
        (row(3, reference_strs=["other"]), "other reference_strs"),
        ("text", "record 21 is not an object"),
    ],
)
def test_a_bad_record_is_named_and_nothing_is_written(bad, message):
    error = refusal(prepare, [*ROWS, bad])
    assert "in.json" in error
    assert message in error
    assert os.listdir() == ["in.json"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ('{"data": [', [], "not valid JSON"),
        ({"photos": ROWS}, [], "no list of records"),
        ([], [], "holds no records"),
        (ROWS[:2], [], "too few images"),
        (ROWS, ["--val", "in.json"], "share 20 images"),
        (ROWS, ["--test", "absent.json"], "absent.json is not a file"),
        (ROWS, ["--min-images", "50"], "lower --min-images"),
    ],
)
def test_a_bad_file_is_refused(content, arguments, message):
    assert message in refusal(prepare, content, *arguments)


def test_prepare_never_overwrites():
    before = prepare(ROWS)
    assert "already exists" in refusal(prepare, ROWS[:10])
    assert {path.name: path.read_bytes() for path in Path("out").iterdir()} == before


def test_class_names_stand_in_for_objects():
    names = [["Tin can", "Bottle"], [], ["bottle"]]
    batch = BATCHER.batch([Scene("image", [], class_names=classes) for classes in names])
    assert batch.object_mask.sum(1).tolist() == [2, 0, 1]
    assert torch.equal(batch.object_features[1], batch.object_features[2])
    assert not torch.equal(batch.object_features[0], batch.object_features[1])


def official_batch(annotations, objects, ocr):
    split = read_official([OfficialFiles(annotations, objects, ocr)], "fc6")
    return BATCHER.batch([entry.load() for entry in split.entries])


def test_lmdb_and_npy_folders_give_the_same_batches(tmp_path):
    official_files.write_imdb(tmp_path / "imdb.npy", "train", confidence=True)
    objects, ocr = map(official_files.all_features, ["object_features", "ocr_features"])
    official_files.write_lmdb(tmp_path / "objects.lmdb", objects)
    windows = {key.replace("/", "\\"): rows for key, rows in ocr.items()}
    official_files.write_lmdb(tmp_path / "ocr.lmdb", windows, subdir=False)
    for folder, features in {"objects/{}/{}": objects, "ocr/{}_images/{}": ocr}.items():
        for key, rows in features.items():
            path = tmp_path / folder.format(*key.split("/"))
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, rows)

    packed = official_batch(*(tmp_path / n for n in ("imdb.npy", "objects.lmdb", "ocr.lmdb")))
    loose = official_batch(*(tmp_path / n for n in ("imdb.npy", "objects", "ocr")))
    for field in fields(packed):
        assert torch.equal(getattr(packed, field.name), getattr(loose, field.name))
    assert packed.ocr_mask.sum(1).tolist() == [4, 1, 50, 13]
    assert packed.ocr_features[:5].any(1).tolist() == [True, True, True, False, False]
    assert np.array_equal(packed.object_features[:100], next(iter(objects.values())))


def test_an_image_missing_from_a_store_is_named_before_training(tmp_path):
    official_files.write_imdb(tmp_path / "imdb.npy", "train")
    store = tmp_path / "few.lmdb"
    official_files.write_lmdb(store, {"train/000e000000000000": np.zeros((1, 4), np.float32)})
    with pytest.raises(InputError, match=r"Image 000e000000000001 is not in .*few\.lmdb"):
        read_official([OfficialFiles(tmp_path / "imdb.npy", store, store)], "fc6")


def test_coco_keys_are_found_and_a_cut_store_is_refused(tmp_path):
    record = Record(Scene("x", []), [], [], feature_paths=("COCO_val2014_000000000042.npy",))
    for name in ("whole", "cut"):
        official_files.write_lmdb(tmp_path / name, {"42": np.ones((100, 2048), np.float32)})
    os.truncate(tmp_path / "cut/data.mdb", 100_000)
    assert MmfStore(tmp_path / "whole").read(record).features.shape == (100, 2048)
    with pytest.raises(InputError, match="cut short"):
        MmfStore(tmp_path / "cut").read(record)


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_pickled_files_cannot_run_code():
    np.save("imdb.npy", np.array([{}, MakesFolder()], object))
    with pytest.raises(InputError, match=r"imdb\.npy: it asks to run \w+\.mkdir"):
        read_annotations(Path("imdb.npy"))
    assert not Path("ran").exists()


@pytest.mark.parametrize("protocol", range(6))
def test_plain_data_loads_in_every_pickle_protocol(protocol):
    content = {"rows": np.ones((2, 3), np.float32), "none": np.zeros((0, 4)), "n": np.int64(3)}
    np.testing.assert_equal(load_pickle(pickle.dumps(content, protocol), "test"), content)


def test_a_real_old_annotation_file_loads_as_numpy_loads_it(data):
    path = data / "excerpts/pythia_legacy_imdb_demo.npy"
    np.testing.assert_equal(load_npy(path).tolist(), np.load(path, allow_pickle=True).tolist())


def test_built_in_scenes_are_varied_noisy_and_share_no_text_between_splits():
    splits = {s: [generate_scene(s, n) for n in range(300)] for s in ("train", "val")}
    words = {
        split: {word for scene in scenes for thing in scene.things for word in thing.words}
        for split, scenes in splits.items()
    }
    assert len(words["val"]) > 1000
    assert not words["train"] & words["val"]
    noisy = 0
    for scene in splits["val"]:
        texts = [" ".join(thing.words) for thing in scene.things if thing.words]
        captions = scene.record.captions
        assert len(scene.things) >= 3
        assert len(set(captions)) == 5
        assert sum(any(text in c.lower() for c in captions) for text in texts) >= 2
        written = {word for t in scene.things for word in [*t.words, t.small_print]}
        noisy += any(token.text.lower() not in written for token in scene.record.scene.ocr)
    assert 100 < noisy < 280


def test_built_in_scenes_are_stored_as_prepared_data(tmp_path):
    root = built_in_scenes(tmp_path, {"train": 6, "val": 3, "test": 1})
    stored, fresh = (
        read_prepared(root, "val").entries[2].load(),
        generate_scene("val", 2).record.scene,
    )
    assert [token.text for token in stored.ocr] == [token.text for token in fresh.ocr]
    np.testing.assert_allclose(stored.ocr_features, fresh.ocr_features, atol=1e-3)
    np.testing.assert_allclose(stored.object_features, fresh.object_features, atol=1e-3)
