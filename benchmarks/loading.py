"""Training samples from LMDB, beside MMF's `textcaps` data set with its own processors."""

import random
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from mmf.common.batch_collator import BatchCollator
from mmf.common.registry import registry
from mmf.utils.build import build_dataset
from mmf.utils.env import setup_imports
from omegaconf import OmegaConf
from torch.utils.data import DataLoader

from benchmarks.corpus import mmf_data_settings, our_data_settings, write_corpus
from benchmarks.measuring import report
from benchmarks.peer import compile_phoc
from mmf_textcap.plugin.configuration import load_yaml
from mmf_textcap.resources import shipped
from mmf_textcap.training.memory import tune_memory

IMAGES, BATCH_SIZE, ROUNDS = 256, 32, 4


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        write_corpus(folder := Path(name), IMAGES)
        compile_phoc(folder)
        setup_imports()
        tune_memory()  # as in a run of ours; here it serves both sides
        data = {"textcaps": mmf_data_settings(folder), "textcaps_ocr": our_data_settings(folder)}
        places = dict.fromkeys(["cache_dir", "data_dir"], name)
        config = OmegaConf.merge(
            OmegaConf.load(shipped("configs/defaults.yaml")),
            OmegaConf.load(shipped("configs/datasets/textcaps_ocr.yaml")),
            load_yaml(shipped("projects/anchor_captioner/defaults.yaml")),
            {"run_type": "train", "env": places, "dataset_config": data},
            {"model_config": {"anchor_captioner": {"fc7_size": 0}}},
        )
        registry.register("config", config)
        registry.register("writer", SimpleNamespace(write=lambda *_, **__: None))
        datasets = {side: build_dataset(side, config.dataset_config[side]) for side in data}
        order = random.Random(0).sample(range(5 * IMAGES), 5 * IMAGES)
        seconds = dict.fromkeys(datasets, 0.0)
        for number in range(1 + ROUNDS):  # one epoch, whose first part warms up
            share = order[number :: 1 + ROUNDS]
            for side, dataset in datasets.items():
                collate = BatchCollator(side, "train")
                start = time.perf_counter()
                for _ in DataLoader(dataset, BATCH_SIZE, sampler=share, collate_fn=collate):
                    pass
                seconds[side] += (time.perf_counter() - start) * (number > 0)
        registry.mapping["state"].clear()
    peer, ours = (ROUNDS * len(share) / own for own in seconds.values())
    return report("data_loading", peer, ours, ours / peer, "samples a second")
