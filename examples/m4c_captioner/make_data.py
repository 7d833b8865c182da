"""Writes a few generated images in MMF's layout to `example_data/`. The features are random."""

import pickle
from pathlib import Path

import numpy as np

BRANDS = ["olga", "pepa", "tuli", "nemo", "kiro", "zaba", "lumi", "vesa"]
WORDS = ["<pad>", "<s>", "</s>", "<unk>", "a", "bottle", "of"]
FC6_SIZE, FC7_SIZE = 2048, 16

folder, rng = Path("example_data"), np.random.default_rng(0)
for name in ("objects/images", "ocr/images", "models/detectron.defaults"):
    (folder / name).mkdir(parents=True, exist_ok=True)

rows = []
for number, brand in enumerate(BRANDS):
    box = np.array([[0.2, 0.2, 0.8, 0.8]], np.float32)
    for store in ("objects", "ocr"):
        np.save(folder / store / f"images/{brand}.npy", rng.random((1, FC6_SIZE), np.float32))
    rows.append(
        {
            "image_id": brand,
            "image_path": f"images/{brand}.jpg",
            "feature_path": f"{brand}.npy",
            "obj_normalized_boxes": box,
            "ocr_tokens": [brand.title()],
            "ocr_normalized_boxes": box,
            "caption_id": number,
            "caption_str": f"a bottle of {brand}",
            "reference_strs": [f"a bottle of {brand}"],
        }
    )
for split, own in {"train": rows[:6], "val": rows[6:]}.items():
    np.save(folder / f"{split}.npy", np.array([{"version": 1}, *own], object))

(folder / "vocabulary.txt").write_text("\n".join(WORDS))
vectors = [" ".join([brand, *map(str, rng.normal(size=300).round(3))]) for brand in BRANDS]
(folder / "vectors.txt").write_text("\n".join(vectors))
weight = rng.normal(0, 0.02, (FC7_SIZE, FC6_SIZE)).astype(np.float32)
for name, array in {"fc7_w": weight, "fc7_b": weight[:, 0]}.items():
    (folder / f"models/detectron.defaults/{name}.pkl").write_bytes(pickle.dumps(array))
