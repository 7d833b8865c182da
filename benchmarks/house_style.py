"""Generated captions in a house style for the ICDAR photos: "Sign: NO PARKING (white on red)"."""

import colorsys
import json
import re
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from benchmarks.shared_data import shared_data
from mmf_textcap.vision.photos import open_photo

STYLE = re.compile(r"Sign: (.+) \(\w+ on \w+\)")
TRAINING_PHOTOS = 50


def true_words() -> dict[str, list[dict[str, Any]]]:
    return json.loads((shared_data() / "photos/icdar2003_words.json").read_text())


def write_splits(folder: Path) -> list[str]:
    """The options of `textcap prepare`. Photos without words are in the test split."""
    photos, words = shared_data() / "photos/icdar2003", true_words()
    names = sorted(name for name in words if words[name])
    Random(0).shuffle(names)
    rows = [{"file_name": name, "caption": _caption(photos / name, words[name])} for name in names]
    wordless = [
        {"file_name": path.name} for path in sorted(photos.iterdir()) if path.name not in names
    ]
    train, val = rows[:TRAINING_PHOTOS], rows[TRAINING_PHOTOS : TRAINING_PHOTOS + 2]
    splits = {"train": train, "val": val, "test": rows[TRAINING_PHOTOS + 2 :] + wordless}
    for split, own in splits.items():
        (folder / f"house_{split}.json").write_text(json.dumps(own))
    return [f"--images={photos}", *(f"--{s}={folder}/house_{s}.json" for s in splits)]


def _caption(photo: Path, words: list[dict[str, Any]]) -> str:
    """The line of the largest word, in its colours."""
    left, top, width, height = max((w["xywh"] for w in words), key=lambda box: box[2] * box[3])
    right, bottom = left + width, top + height
    line = [word for word in words if top < word["xywh"][1] + word["xywh"][3] / 2 < bottom]
    text = " ".join(word["text"] for word in sorted(line, key=lambda word: word["xywh"][0]))
    opened = open_photo(photo)
    box = np.array([left, top, right, bottom]) * opened.picture.width / opened.size[0]
    pixels = np.asarray(opened.picture.crop(tuple(box))).reshape(-1, 3) / 255
    is_light = pixels.mean(1) > np.percentile(pixels.mean(1), [5, 95]).mean()
    ink, ground = sorted((pixels[is_light], pixels[~is_light]), key=len)
    return f"Sign: {text} ({_colour(ink)} on {_colour(ground)})"


def _colour(pixels: np.ndarray) -> str:
    hue, saturation, value = colorsys.rgb_to_hsv(*np.median(pixels, 0))
    if value < 0.28 or saturation < 0.28:
        return "white" if value > 0.52 else "black" if value < 0.4 else "grey"
    return ["red", "yellow", "green", "blue", "red"][np.searchsorted([0.06, 0.19, 0.47, 0.78], hue)]
