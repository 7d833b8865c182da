"""How captions follow their anchors, and how they differ: `python -m benchmarks.diversity`."""

import json
import random
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.measuring import command
from benchmarks.shared_data import shared_data
from mmf_textcap.data.formats.annotations import read_annotations
from mmf_textcap.data.prepare.from_text import prepare
from mmf_textcap.data.records import Record
from mmf_textcap.data.scenes.generate import generate_scene
from mmf_textcap.scoring.scorer import Scorer
from mmf_textcap.scoring.titles import DIVERSITY
from mmf_textcap.text.m4c_splitting import normalise_ocr

Image = dict[str, Any]  # an entry of the file with all captions
Predict = Callable[..., list[Image]]  # decoding settings -> the validation images


def all_captions(run: Path, model: str, **decoding: Any) -> list[Image]:
    settings = [f"model_config.{model}.decoding.{k}={json.dumps(v)}" for k, v in decoding.items()]
    with tempfile.TemporaryDirectory() as folder:
        command("predict", f"config={run}/config.yaml", f"env.report_dir={folder}", *settings)
        return json.loads(next(Path(folder).glob("*_captions.json")).read_text())


def holds(caption: dict[str, Any], word: str) -> bool:
    return normalise_ocr(word) in [normalise_ocr(own["text"]) for own in caption["words"]]


def follows_two_anchors(images: list[Image]) -> float:
    """The share whose first two captions differ and each hold their own anchor."""
    return fmean(
        len({caption["text"] for caption in image["captions"][:2]}) == 2
        and all(holds(c, image["ocr"][c["anchor"]]["text"]) for c in image["captions"][:2])
        for image in images
    )


def follows_a_named_anchor(predict: Predict, images: list[Image]) -> float:
    """Each image's name is drawn from all its OCR tokens, small print and misreadings too."""
    rng = random.Random(0)
    names = [rng.choice(image["ocr"])["text"] if image["ocr"] else None for image in images]
    captions = [image["captions"][0] for image in predict(anchor_words=[*filter(None, names)])]
    # A word that was drawn for another image may be in this one too, and be its anchor.
    return fmean(
        holds(caption, image["ocr"][caption["anchor"]]["text"])
        for image, caption in zip(images, captions, strict=True)
        if caption["anchor"] is not None
    )


def report(name: str, predict: Predict, records: list[Record], **decoding: Any) -> None:
    images = predict(num_captions=5, **decoding)
    texts = [[caption["text"] for caption in image["captions"]] for image in images]
    scorer = Scorer([r.references for r in records], [r.scene.ocr_texts for r in records])
    figures = [score.value for score in scorer.score(texts, [*DIVERSITY, "cider"]).values()]
    figures.append(scorer.score([image[:2][-1] for image in texts], ["cider"])["cider"].value)
    figures.append(fmean(map(len, texts)))
    if decoding:
        several = [image for image in images if len(image["ocr"]) > 1]
        figures += [
            100 * follows_two_anchors(several),
            100 * follows_a_named_anchor(predict, images),
        ]
    print(f"{name:24}{''.join(f'{figure:10.1f}' for figure in figures)}", flush=True)


def compare(recipe: str, records: list[Record], *overrides: str) -> None:
    def trained(model: str, *changes: str) -> Predict:
        run = Path(tempfile.mkdtemp(dir=scratch))
        experiment = f"config=projects/{model}/{recipe}.yaml"
        command("run", experiment, f"env.save_dir={run}", *overrides, *changes)
        return partial(all_captions, run, model)

    titles = [*DIVERSITY.values(), "CIDEr", "second", "captions", "two", "named"]
    print(f"{recipe + '.yaml':24}{''.join(f'{title:>10}' for title in titles)}")
    with tempfile.TemporaryDirectory() as scratch:
        report("l_m4c, beam of five", trained("l_m4c"), records)
        anchors = trained("anchor_captioner")
        report("five anchors", anchors, records, skip_repeats=False)
        report("  skipping repeats", anchors, records)
        if recipe == "demo":
            literal = trained(
                "anchor_captioner", "model_config.anchor_captioner.training_graph=predicted"
            )
            report("  literal training", literal, records, skip_repeats=False)


def main(overrides: list[str]) -> None:
    compare("demo", [generate_scene("val", number).record for number in range(200)], *overrides)
    folder = shared_data() / "textcaps"
    files = {"train": folder / "train_2000.json", "val": folder / "dev_500.json"}
    with tempfile.TemporaryDirectory() as root:
        prepare(files, Path(root), min_images=3)
        data = f"dataset_config.ocr_captions.root={root}"
        last = "training.evaluation_interval=1000000"  # the scored images choose no checkpoint
        compare("small", read_annotations(files["val"]), data, last, *overrides)


if __name__ == "__main__":
    main(sys.argv[1:])
