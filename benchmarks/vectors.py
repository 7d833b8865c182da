"""The memory that word vectors take in each of four workers, beside fasttext and torchtext."""

import io
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
from torchtext.vocab import Vectors

from benchmarks.measuring import megabytes, report
from benchmarks.shared_data import shared_data
from benchmarks.vector_files import write_fasttext, write_glove
from mmf_textcap.text.fasttext import FastTextVectors
from mmf_textcap.text.glove import GloVeVectors

WORKERS, SIZE, WORDS, BUCKETS = 4, 300, 400_000, 1_300_000  # the .bin has 2.5 GB
READERS: dict[str, Callable[[Path], Callable[[str], Any]]] = {
    "fasttext": lambda at: fasttext.load_model(str(at / "words.bin")).get_word_vector,
    "fasttext_ocr": lambda at: FastTextVectors(at / "words.bin", at / "cache").get,
    "torchtext": lambda at: Vectors(str(at / "words.txt"), str(at / "cache")).__getitem__,
    "glove_ocr": lambda at: GloVeVectors(at / "words.txt", at / "cache").get,
}


def private_megabytes() -> float:
    """Pages that no other process has, whether or not a file backs them."""
    return sum(megabytes(f"Private_{kind}", file="smaps_rollup") for kind in ("Clean", "Dirty"))


def work(reader: str, folder: Path, tokens: list[str], together: Any, results: Any) -> None:
    sys.stderr = io.StringIO()  # torchtext's progress bar
    together.wait()
    before, start = private_megabytes(), time.perf_counter()
    look_up = READERS[reader](folder)
    for token in tokens:
        if (vector := look_up(token)) is not None:
            np.asarray(vector).sum()
    seconds = time.perf_counter() - start
    together.wait()
    results.put((private_megabytes() - before, seconds))
    together.wait()


def in_workers(reader: str, folder: Path, shares: list[list[str]]) -> np.ndarray:
    """The most megabytes and seconds that a worker took to open the file and read its share."""
    context = get_context("fork")  # as torch's data workers
    together, results = context.Barrier(len(shares), timeout=600), context.Queue()
    for share in shares:
        context.Process(target=work, args=(reader, folder, share, together, results)).start()
    return np.max([results.get(timeout=600) for _ in shares], 0)


def measure() -> dict[str, float]:
    images = json.loads((shared_data() / "textcaps/val_inputs.json").read_text())["data"]
    tokens = [token.lower() for image in images for token in image["ocr_tokens"]]
    words = [*dict.fromkeys(t for t in tokens if t.isalpha()), *(f"w{n}" for n in range(WORDS))]
    words = np.random.default_rng(0).permutation(words[:WORDS]).tolist()
    costs, shares = {}, [tokens[number::WORKERS] for number in range(WORKERS)]
    with tempfile.TemporaryDirectory() as name:
        write_fasttext((folder := Path(name)) / "words.bin", words, SIZE, BUCKETS)
        write_glove(folder / "words.txt", words, SIZE)
        os.sync()
        for reader in READERS:
            first_use = in_workers(reader, folder, [[]])[1] if reader != "fasttext" else 0
            costs[reader] = *in_workers(reader, folder, shares), first_use
    results = {}
    for name, peer, ours in (
        ("fasttext", costs["fasttext"], costs["fasttext_ocr"]),
        ("glove", costs["torchtext"], costs["glove_ocr"]),
    ):
        results |= report(f"{name}_private_mb", peer[0], ours[0], ours[0], "MB a worker")
        unit = f"seconds; converting once takes {peer[2]:.1f} and {ours[2]:.1f}"
        results |= report(f"{name}_time", peer[1], ours[1], peer[1] / ours[1], unit)
    return results | {"vectors_private_mb": max(v for k, v in results.items() if "_mb" in k)}
