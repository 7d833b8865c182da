"""Updates at the paper's size beside MMF's `m4c_captioner`: their speed and their memory."""

import json
import random
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from multiprocessing import get_context
from statistics import harmonic_mean
from typing import Any

import torch
from mmf.modules.losses import M4CDecodingBCEWithMaskLoss
from omegaconf import OmegaConf

from benchmarks.corpus import vocabulary_file
from benchmarks.measuring import peak_megabytes, report
from benchmarks.peer import build_mmf_model, m4c_settings, mmf_lesson, paper_inputs
from benchmarks.shared_data import shared_data
from benchmarks.synthetic import paper_batcher, random_scene
from mmf_textcap.data.records import Record
from mmf_textcap.layers.losses import word_loss
from mmf_textcap.models.m4c.network import M4CNetwork
from mmf_textcap.resources import shipped
from mmf_textcap.text.vocabulary import Vocabulary
from mmf_textcap.training.memory import tune_memory
from mmf_textcap.training.updates import fuse

BATCH_SIZE, ROUNDS = 32, 3
Lessons = list[tuple[Record, list[str]]]
Update = Callable[[Lessons], float]  # returns its seconds


def draw(rng: random.Random, captions_per_image: int) -> Lessons:
    """Real tokens and captions."""
    images = json.loads((shared_data() / "textcaps/sample_train.json").read_text())["data"]
    return [
        (
            Record(random_scene(image["image_id"], image["ocr_tokens"]), [], []),
            rng.sample(image["reference_strs"], captions_per_image),
        )
        for image in rng.sample([i for i in images if len(i["reference_strs"]) == 5], BATCH_SIZE)
    ]


def updater(side: str) -> Update:
    """Forward, backward, clipping and Adam, as each side's trainer does them."""
    vocabulary = Vocabulary.read(vocabulary_file())
    batcher, words = paper_batcher(vocabulary), len(vocabulary)
    recipe = OmegaConf.load(shipped("configs/recipes/m4c.yaml")).training
    piece = recipe.cpu_piece_size if side == "ours" else BATCH_SIZE
    model: Any = (
        build_mmf_model(m4c_settings(), words)
        if side == "mmf"
        else M4CNetwork(m4c_settings(), paper_inputs(words))
    )
    optimizer = torch.optim.Adam(model.train().parameters(), 1e-4)
    if side != "mmf":
        fuse(optimizer)
        tune_memory()

    def update(lessons: Lessons) -> float:
        parts = [zip(*lessons[n : n + piece], strict=True) for n in range(0, len(lessons), piece)]
        pieces = [
            (batcher.batch([r.scene for r in own]), batcher.targets(own, texts))
            for own, texts in parts
        ]
        dense = mmf_lesson(*pieces[0], words) if side == "mmf" else None
        start = time.perf_counter()
        optimizer.zero_grad()
        if side == "mmf":
            M4CDecodingBCEWithMaskLoss()(dense, model(dense)).backward()
        else:
            steps = sum(targets.step_mask.sum() for _, targets in pieces)
            for batch, targets in pieces:
                forced = model.teacher_force(model.prefill(batch), targets)
                (word_loss(forced.caption) * targets.step_mask.sum() / steps).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.25)
        optimizer.step()
        return time.perf_counter() - start

    return update


@cache
def _own_updater(side: str) -> tuple[Update, float]:
    before = peak_megabytes()
    return updater(side), before


def step(side: str, seed: int, captions_per_image: int) -> tuple[float, float]:
    """In a side's own process: the seconds, and how far it has grown since its imports."""
    update, before = _own_updater(side)
    return update(draw(random.Random(seed), captions_per_image)), peak_megabytes() - before


def measure() -> dict[str, float]:
    rows = {
        "mmf": ("mmf", 1),
        "train_step": ("ours", 1),
        "train_shared": ("ours", 5),
        "whole": ("ours, in one piece", 1),
    }
    rates, megabytes = {name: [] for name in rows}, {}
    with ExitStack() as stack:
        processes = [
            stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for _ in rows
        ]
        for seed in range(1 + ROUNDS):
            for process, (name, (side, captions)) in zip(processes, rows.items(), strict=True):
                seconds, megabytes[name] = process.submit(step, side, seed, captions).result()
                rates[name].append(BATCH_SIZE * captions / seconds)
    peer, *ours = (harmonic_mean(own[1:]) for own in rates.values())  # the first warms up
    heavy, light, whole = (megabytes[name] for name in ("mmf", "train_step", "whole"))
    return {
        **report("train_step", peer, ours[0], ours[0] / peer, "captions a second"),
        **report("train_shared", peer, ours[1], ours[1] / peer, "captions a second"),
        **report("train_memory", heavy, light, heavy / light, "MB at the peak"),
        **report("train_step_whole", peer, ours[2], ours[2] / peer, "captions a second"),
        **report("train_memory_whole", heavy, whole, heavy / whole, "MB at the peak"),
    }
