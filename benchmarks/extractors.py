"""What each extractor costs and gives, on generated scenes: `python -m benchmarks.extractors`."""

import sys
import tempfile
import time
from pathlib import Path

import torch

from benchmarks.measuring import command
from benchmarks.scene_photos import write_scene_photos

SCENES = {"train": 400, "val": 100}
SHORTER = "training={max_updates: 900, lr_steps: [750]}"
EXTRACTORS = {
    "dinov2-small": [],
    "dinov2-small, DETR's boxes": ["--detector=facebook/detr-resnet-50"],
    "resnet-50": ["--backbone=microsoft/resnet-50"],
    "thumbnails": ["--backbone=thumbnails"],
}


def main(overrides: list[str]) -> None:
    print("extractor, seconds a photo, CIDEr of l_m4c/small.yaml")
    with tempfile.TemporaryDirectory() as folder:
        files = write_scene_photos(Path(folder), SCENES)
        for number, (name, options) in enumerate(EXTRACTORS.items()):
            data, start = Path(folder, str(number)), time.perf_counter()
            command("cli", "prepare", *files, *options, f"--out={data}")
            seconds = (time.perf_counter() - start) / sum(SCENES.values())
            places = [f"dataset_config.ocr_captions.root={data}", f"env.save_dir={data}/run"]
            command("run", "config=projects/l_m4c/small.yaml", *places, SHORTER, *overrides)
            cider = torch.load(data / "run/best.ckpt")["best_metric_value"]
            print(f"{name:30}{seconds:6.2f}{cider:8.1f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
