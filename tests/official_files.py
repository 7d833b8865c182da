"""Generates small files in TextCaps' official layout."""

import hashlib
import io
import pickle
import tarfile
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from omegaconf import OmegaConf

from benchmarks.corpus import write_lmdb
from benchmarks.synthetic import random_scene
from benchmarks.vector_files import write_fasttext, write_glove
from mmf_textcap.resources import shipped
from mmf_textcap.text.vocabulary import SPECIALS

WORDS = [*SPECIALS, "a", "sign", "that", "says", "bottle", "of", "beer"]
ANNOTATIONS = "data/datasets/textcaps/defaults/annotations"
OCR_COUNTS = [3, 0, 60, 12]  # none, and more than the limit


def images(split):
    folder = "test" if split == "test" else "train"
    for number, count in enumerate(OCR_COUNTS):
        image_id = f"00{['train', 'val', 'test'].index(split)}e{number:012d}"
        words = ["Beer", *(f"Brand{n}" for n in range(count))][:count]
        yield f"{folder}/{image_id}", random_scene(image_id, words)


def write_imdb(path, split, confidence=False):
    rows = [{"creation_time": 0.0, "version": 0.1}]
    for key, scene in images(split):
        extra = ["Extra"] if confidence else []  # CNMT has more tokens than feature rows
        tokens = [token.text for token in scene.ocr] + extra
        row = {
            "image_id": scene.image_id,
            "image_path": f"{key}.jpg",
            "feature_path": f"{scene.image_id}.npy",
            "image_width": 1024,
            "image_height": 768,
            "ocr_tokens": tokens,
            "ocr_normalized_boxes": np.array(
                [token.box for token in scene.ocr] + [(0, 0, 1, 1)] * len(extra), np.float32
            ).reshape(-1, 4),
            "obj_normalized_boxes": scene.object_boxes,
        }
        if confidence:
            row["ocr_confidence"] = np.linspace(0.2, 1, len(tokens)).tolist()
        captions = ["A sign that says Brand0.", "a bottle of Brand1 beer"]
        # CIDEr ignores a word that the references of all images have.
        references = ["A sign.", "a bottle"] if split == "train" and not scene.ocr else captions
        for caption in captions if split == "train" else captions[:1]:
            texts = (
                {} if split == "test" else {"caption_str": caption, "reference_strs": references}
            )
            rows.append(row | texts | {"caption_id": 200000000 + len(rows)})
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, np.array(rows, object))


def all_features(kind):
    splits = ("train", "val", "test")
    return {key: getattr(scene, kind) for split in splits for key, scene in images(split)}


def write_annotations(folder, confidence=False):
    write_imdb(folder / "imdb_train.npy", "train", confidence)
    for split in ("val", "test"):
        write_imdb(folder / f"imdb_{split}_filtered_by_image_id.npy", split, confidence)


def write_coco(root):
    """Ids are numbers, and so are the stores' keys."""
    objects, ocr = {}, {}
    for thousands, split in enumerate(("train", "val", "test")):
        rows, captions = [{"version": 0.1}], ["A giraffe.", "a sign that says zoo"]
        for image_id in range(1000 * thousands, 1000 * thousands + (12 if split == "train" else 2)):
            scene = random_scene(str(image_id), ["Zoo"], objects=5)
            objects[scene.image_id], ocr[scene.image_id] = scene.object_features, scene.ocr_features
            row = {
                "image_id": image_id,
                "feature_path": f"COCO_val2014_{image_id:012d}.npy",
                "ocr_tokens": ["Zoo"],
                "ocr_normalized_boxes": np.array([scene.ocr[0].box], np.float32),
                "obj_normalized_boxes": scene.object_boxes,
                "reference_strs": captions,
            }
            rows += [row | {"caption_str": c} for c in captions[: 2 if split == "train" else 1]]
        name = split if split == "train" else f"{split}_filtered_by_image_id"
        (root / "m4c_captioner/annotations").mkdir(parents=True, exist_ok=True)
        np.save(
            root / f"m4c_captioner/annotations/imdb_karpathy_{name}.npy", np.array(rows, object)
        )
    write_lmdb(root / "m4c_captioner/features/detectron.lmdb", objects)
    write_lmdb(root / "ocr_en/features/ocr_en_frcn_features.lmdb", ocr)


def write_tree(cache):
    """Everything that the downloads provide, where MMF itself would put it."""
    sets = cache / "data" / "datasets"
    write_annotations(sets / "textcaps/defaults/annotations")
    objects = sets / "textvqa/defaults/features/open_images/detectron.lmdb"
    write_lmdb(objects, all_features("object_features"))
    ocr = sets / "textvqa/ocr_en/features/ocr_en_frcn_features.lmdb"
    write_lmdb(ocr, all_features("ocr_features"))
    write_coco(sets / "coco")
    padding = [f"word{number}" for number in range(6736 - len(WORDS))]
    for name, words in {
        "textcaps/defaults/extras/vocabs/vocab_textcaps_threshold_10.txt": WORDS + padding,
        "textvqa/defaults/extras/vocabs/vocabulary_100k.txt": WORDS[4:],
        "coco/m4c_captioner/extras/vocabs/vocab_joint_textcaps_coco_threshold_10.txt": [
            *WORDS,
            "giraffe",
        ],
    }.items():
        (sets / name).parent.mkdir(parents=True)
        (sets / name).write_text("\n".join(words) + "\n")
    fc7 = cache / "data/models/detectron.vmb_weights"
    fc7.mkdir(parents=True)
    weight = np.random.default_rng(1).normal(0, 0.02, (2048, 2048)).astype(np.float32)
    (fc7 / "fc7_w.pkl").write_bytes(pickle.dumps(weight, protocol=2))
    (fc7 / "fc7_b.pkl").write_bytes(pickle.dumps(weight[0], protocol=2))
    write_glove(cache / "glove.6B.300d.txt", WORDS[4:], 300)
    write_fasttext(cache / "wiki.en.bin", WORDS[4:], 300)


def tar(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        for name, path in members.items():
            archive.add(path, name)
    return buffer.getvalue()


def serve_tree(cache, mirror):
    """Offer the tree under the real URLs' paths. Returns the overrides of the checksums."""
    sets = cache / "data" / "datasets"
    # The folder that MMF's own downloader unpacks each archive into, and what it then reads.
    archives = {
        "textcaps_annotations": (sets / "textcaps/defaults/annotations", "*"),
        "textcaps_extras": (sets / "textcaps/defaults", "extras"),
        "textvqa_extras": (sets / "textvqa/defaults", "extras"),
        "object_features": (sets / "textvqa/defaults/features", "*"),
        "ocr_features": (sets / "textvqa/ocr_en/features", "*"),
        "coco_annotations": (sets / "coco/m4c_captioner/annotations", "*"),
        "coco_extras": (sets / "coco/m4c_captioner", "extras"),
        "coco_object_features": (sets / "coco/m4c_captioner/features", "*"),
        "coco_ocr_features": (sets / "coco/ocr_en/features", "*"),
        "fc7": (cache / "data/models/detectron.vmb_weights", "*"),
    }
    bodies = {
        name: tar({f"./{path.name}": path for path in folder.glob(pattern)})
        for name, (folder, pattern) in archives.items()
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.write(cache / "glove.6B.300d.txt", "glove.6B.300d.txt")
        archive.writestr("glove.6B.50d.txt", "not needed")
    bodies |= {"glove": buffer.getvalue(), "fasttext": Path(cache, "wiki.en.bin").read_bytes()}

    table = OmegaConf.load(shipped("configs/downloads.yaml")).downloads
    mirror.files = {urlsplit(table[name].url).path: body for name, body in bodies.items()}
    return [
        f"downloads.{name}.sha256={hashlib.sha256(body).hexdigest()}"
        for name, body in bodies.items()
        if "sha256" in table[name]
    ]
