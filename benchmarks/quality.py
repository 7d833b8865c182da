"""Caption quality through the commands that users run: `python -m benchmarks.quality`."""

import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import command
from benchmarks.shared_data import shared_data
from mmf_textcap.data.annotations import read_annotations
from mmf_textcap.data.prepare import prepare
from mmf_textcap.data.scenes.generate import generate_scene
from mmf_textcap.scoring.scorer import Scorer

MODELS = ["anchor_captioner", "l_m4c", "l_cnmt"]


def read_predictions(folder: Path) -> dict[str, str]:
    (path,) = folder.glob("**/*_run_*.json")
    return {entry["image_id"]: entry["caption"] for entry in json.loads(path.read_text())}


def score_demo(captions: dict[str, str]) -> tuple[float, float]:
    """CIDEr, and the share of captions with a whole, truly spelt text of their own scene."""
    scenes = [generate_scene("val", int(image_id.split("_")[1])) for image_id in captions]
    holds_text = [
        any(thing.words and f" {' '.join(thing.words)} " in f" {caption} " for thing in s.things)
        for s, caption in zip(scenes, captions.values(), strict=True)
    ]
    scores = Scorer([scene.record.references for scene in scenes]).score(list(captions.values()))
    return scores["cider"].value, sum(holds_text) / len(holds_text)


def train_and_predict(experiment: str, *overrides: str) -> tuple[dict[str, str], float]:
    """The validation captions, and the seconds that both commands took."""
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as run:
        for name in ("run", "predict"):
            command(name, f"config=projects/{experiment}.yaml", f"env.save_dir={run}", *overrides)
        return read_predictions(Path(run)), time.perf_counter() - start


def main(overrides: list[str]) -> None:
    files = {s: shared_data() / "textcaps" / f"sample_{s}.json" for s in ("train", "val")}
    print("demo.yaml: model, captions with their own text, CIDEr, CIDEr without OCR, seconds")
    for model in MODELS:
        captions, seconds = train_and_predict(f"{model}/demo", *overrides)
        cider, share = score_demo(captions)
        no_ocr = "dataset_config.ocr_captions.use_ocr=false"
        blind, _ = score_demo(train_and_predict(f"{model}/demo", no_ocr, *overrides)[0])
        print(f"{model:18}{share:8.1%}{cider:8.1f}{blind:8.1f}{seconds:8.0f}", flush=True)

    print("small.yaml on the TextCaps sample: model, BLEU-4, ROUGE-L, CIDEr, seconds")
    scorer = Scorer([record.references for record in read_annotations(files["val"])])
    with tempfile.TemporaryDirectory() as root:
        prepare(files, Path(root), min_images=3)
        for model in MODELS:
            data = f"dataset_config.ocr_captions.root={root}"
            captions, seconds = train_and_predict(f"{model}/small", data, *overrides)
            found = scorer.score(list(captions.values()), ["bleu4", "rouge_l", "cider"])
            scores = [score.value for score in found.values()]
            print(f"{model:18}{''.join(f'{s:8.1f}' for s in scores)}{seconds:8.0f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
