"""What each extractor costs and gives, on generated scenes: `python -m benchmarks.extractors`."""

import sys
import tempfile
import time
from pathlib import Path

import torch

from benchmarks.measuring import command
from benchmarks.scene_photos import write_scene_photos

SCENES = {"train": 400, "val": 100}
RECIPE = [
    "config=projects/l_m4c/demo.yaml",
    "training={max_updates: 900, lr_steps: [750], evaluation_interval: 150}",
    "optimizer={type: AdamW, params: {weight_decay: 0.5}}",
    "model_config.l_m4c={transformer: {dropout: 0.2}, initial_word_score: -6.0}",
    "model_config.l_m4c.decoding={repetition_mask: word, copy_unknown: true}",
]
EXTRACTORS = {
    "dinov2-small": [],
    "dinov2-small, DETR's boxes": ["--detector=facebook/detr-resnet-50"],
    "resnet-50": ["--backbone=microsoft/resnet-50"],
    "thumbnails": ["--backbone=thumbnails"],
}


def main(overrides: list[str]) -> None:
    print("extractor, seconds a photo, CIDEr of a small L-M4C")
    with tempfile.TemporaryDirectory() as folder:
        files = write_scene_photos(Path(folder), SCENES)
        for number, (name, options) in enumerate(EXTRACTORS.items()):
            data, start = Path(folder, str(number)), time.perf_counter()
            command("cli", "prepare", *files, *options, f"--out={data}")
            seconds = (time.perf_counter() - start) / sum(SCENES.values())
            places = [f"dataset_config.ocr_captions.root={data}", f"env.save_dir={data}/run"]
            command("run", *RECIPE, *places, *overrides)
            cider = torch.load(data / "run/best.ckpt")["best_metric_value"]
            print(f"{name:30}{seconds:6.2f}{cider:8.1f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
