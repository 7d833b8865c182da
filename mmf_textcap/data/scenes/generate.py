"""Generates the built-in scenes as a prepared data set."""

import logging
import random
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import trange

from mmf_textcap.data.formats.dataset_folder import write_prepared
from mmf_textcap.data.records import Record
from mmf_textcap.data.scenes.captions import write_captions
from mmf_textcap.data.scenes.drawing import draw_scene, read_noisily
from mmf_textcap.data.scenes.layout import SPLITS, Thing, invent_scene
from mmf_textcap.errors import InputError
from mmf_textcap.files import cached_folder
from mmf_textcap.structures import Scene
from mmf_textcap.text.vocabulary import Vocabulary
from mmf_textcap.vision import thumbnails

logger = logging.getLogger(__name__)
GENERATOR_VERSION = 1  # raise it when the scenes change, so that cached ones are not reused


@dataclass(frozen=True)
class GeneratedScene:
    things: list[Thing]
    picture: Image.Image
    record: Record


def generate_scene(split: str, number: int) -> GeneratedScene:
    """The same scene for the same arguments."""
    image_id = f"{split}_{number:05d}"
    rng = random.Random(image_id)
    things = invent_scene(rng, split)
    picture, words = draw_scene(things, rng)
    ocr = read_noisily(words, rng)
    boxes = np.array([thing.box for thing in rng.sample(things, len(things))], np.float32)
    scene = Scene(
        image_id,
        ocr,
        object_boxes=boxes,
        object_features=thumbnails.describe_regions(picture, boxes),
        ocr_features=thumbnails.describe_regions(picture, np.array([t.box for t in ocr])),
    )
    captions = write_captions(things, rng)
    return GeneratedScene(things, picture, Record(scene, captions, captions))


def built_in_scenes(cache: Path, counts: Mapping[str, int]) -> Path:
    """The prepared folder with `counts` scenes in each split, generated on first use."""
    if set(counts) != set(SPLITS) or not all(isinstance(n, int) and n > 0 for n in counts.values()):
        raise InputError(f"scenes={dict(counts)}: give train, val and test a count of 1 or more.")
    root = cache / "-".join(["scenes", f"v{GENERATOR_VERSION}", *(str(counts[s]) for s in SPLITS)])
    return cached_folder(root, lambda scratch: _generate(scratch, counts, root))


def _generate(folder: Path, counts: Mapping[str, int], final_place: Path) -> None:
    logger.info("Generating the built-in scenes, once, into %s", final_place)
    splits = {
        split: [generate_scene(split, n).record for n in trange(count, desc=split, disable=None)]
        for split, count in counts.items()
    }
    images = ((record.references, record.scene.ocr) for record in splits["train"])
    write_prepared(
        folder, splits, Vocabulary.build(images, min_images=3, as_m4c=True), thumbnails.NAME
    )
