"""Caption quality on the built-in scenes: `python -m benchmarks.demo [MODEL ...]`."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import command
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


def train_and_predict(run: Path, *settings: str) -> tuple[float, float, float]:
    """As `score_demo`, and the seconds that both commands took."""
    seconds = command("run", *settings, f"env.save_dir={run}").seconds
    seconds += command("predict", f"config={run}/config.yaml").seconds
    return *score_demo(read_predictions(run)), seconds


def self_critical(model: str, start: Path) -> list[str]:
    """The settings that go on from a demo's weights, with the reward as the only loss."""
    return [
        f"config=projects/{model}/demo.yaml",
        f"checkpoint.resume_file={start}",
        f"model_config.{model}.losses=[self_critical]",
        "optimizer.params.lr=1e-4",
        "training.max_updates=150",
    ]


def main(models: list[str]) -> None:
    print(f"{'demo.yaml':40}{'CIDEr':>8}{'own text':>10}{'seconds':>9}")
    for model in models or MODELS:
        with tempfile.TemporaryDirectory() as folder:
            demo = f"config=projects/{model}/demo.yaml"
            rows = {
                "": [demo],
                ", then self-critical": self_critical(model, Path(folder, "0")),
                ", without OCR": [demo, "dataset_config.ocr_captions.use_ocr=false"],
            }
            for number, (name, settings) in enumerate(rows.items()):
                cider, share, seconds = train_and_predict(Path(folder, str(number)), *settings)
                print(f"{model + name:40}{cider:8.1f}{share:10.1%}{seconds:9.0f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
