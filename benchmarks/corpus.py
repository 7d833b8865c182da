"""A data set in TextCaps' official layout and sizes, which MMF's code and ours both read.

Tokens and captions are real. Features and word vectors are random.
"""

import json
import pickle
import random
from pathlib import Path
from typing import Any

import lmdb
import numpy as np

from benchmarks.peer import OCR_SLOTS, STEPS, WORD_SIZE
from benchmarks.shared_data import shared_data
from benchmarks.synthetic import random_scene
from benchmarks.vector_files import write_fasttext

SPLITS = ("train", "val", "test")


def write_corpus(folder: Path, images: int) -> None:
    """Five captions an image to train on, and the same images to validate and test."""
    textcaps = shared_data() / "textcaps"
    inputs, captioned = (
        json.loads((textcaps / f"{name}.json").read_text())["data"]
        for name in ("val_inputs", "sample_train")
    )
    rows, stores = [], {"objects": {}, "ocr": {}}
    for number, image in enumerate(random.Random(0).sample(inputs, images)):
        scene = random_scene(image["image_id"], image["ocr_tokens"])
        key = f"train/{scene.image_id}"
        stores["objects"][key], stores["ocr"][key] = scene.object_features, scene.ocr_features
        boxes = np.array([token.box for token in scene.ocr], np.float32).reshape(-1, 4)
        references = captioned[number % len(captioned)]["reference_strs"]
        row = {
            "image_id": scene.image_id,
            "image_path": f"{key}.jpg",
            "feature_path": f"{scene.image_id}.npy",
            "ocr_tokens": scene.ocr_texts,
            "ocr_normalized_boxes": boxes,
            "obj_normalized_boxes": scene.object_boxes,
            "reference_strs": references,
        }
        rows.append([row | {"caption_str": c, "caption_id": 5 * number} for c in references])
    for name, features in stores.items():
        write_lmdb(folder / f"{name}.lmdb", features)
    for split in SPLITS:
        own = [row for image in rows for row in (image if split == "train" else image[:1])]
        np.save(folder / f"{split}.npy", np.array([{"version": 0.1}, *own], object))
    write_fasttext(folder / "vectors.bin", ["the"], WORD_SIZE, buckets=100_000)


def write_lmdb(path: Path, features: dict[str, np.ndarray], subdir: bool = True) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    size = 2**24 + 2 * sum(rows.nbytes for rows in features.values())
    with lmdb.open(str(path), map_size=size, subdir=subdir) as env, env.begin(write=True) as txn:
        for key, rows in features.items():
            txn.put(key.encode(), pickle.dumps({"feature_path": key, "features": rows}))
        txn.put(b"keys", pickle.dumps([key.encode() for key in features]))


def vocabulary_file() -> Path:
    return shared_data() / "textcaps" / "vocab_textcap_threshold_10.txt"


def our_data_settings(folder: Path) -> dict[str, Any]:
    """For `dataset_config.textcaps_ocr`."""
    return _files(folder) | {
        "word_vectors": str(folder / "vectors.bin"),
        "fc7_dirs": [],
        "processors": {"answer_processor": {"params": {"vocab_file": str(vocabulary_file())}}},
    }


def mmf_data_settings(folder: Path) -> dict[str, Any]:
    """For `dataset_config.textcaps`, with MMF's own processors."""
    word, slots = {"type": "simple_word", "params": {}}, {"max_length": OCR_SLOTS}
    tokenizer = {"type": "google-bert/bert-base-uncased", "params": {}}
    answers = {"vocab_file": str(vocabulary_file()), "max_copy_steps": STEPS, "num_answers": 1}
    answers |= {"preprocessor": word, "context_preprocessor": word}
    processors = {
        "text": ("bert_tokenizer", {"tokenizer_config": tokenizer, "max_seq_length": 3}),
        "answer": ("m4c_caption", answers | slots),
        "copy": ("copy", {"max_length": 100}),
        "phoc": ("phoc", slots),
        "context": ("fasttext", {"model_file": str(folder / "vectors.bin")} | slots),
        "ocr_token": ("simple_word", {}),
    }
    return _files(folder) | {
        "processors": {
            f"{role}_processor": {"type": kind, "params": params}
            for role, (kind, params) in processors.items()
        },
        "max_features": 100,
        **dict.fromkeys(["use_features", "use_ocr", "use_ocr_info", "use_order_vectors"], True),
        **dict.fromkeys(["use_images", "depth_first", "fast_read"], False),
    }


def _files(folder: Path) -> dict[str, Any]:
    return {
        "data_dir": str(folder),
        "annotations": {split: [f"{split}.npy"] for split in SPLITS},
        "features": {split: ["objects.lmdb,ocr.lmdb"] for split in SPLITS},
    }
