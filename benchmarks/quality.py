"""Five-fold cross-validation of each option: `python -m benchmarks.quality [FOLDER]`.

With a FOLDER the runs are kept, and a second call goes on where the first stopped.
"""

import sys
import tempfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from benchmarks.folds import Folds, Image, launch, real_images
from mmf_textcap.checkpoints.trained import export
from mmf_textcap.scoring.bootstrap import bootstrap
from mmf_textcap.scoring.ptb import tokenize
from mmf_textcap.scoring.scorer import Scorer

FOLDS = 5
# Wider than the words that decoding bans at the end.
DANGLING = "a an and are as at by called for from has have in is its named of on or reading reads "
DANGLING += "say saying says that the titled to which with word words"
_DATA = "dataset_config.ocr_captions.processors.answer_processor.params"
_LOSSES = {
    "l_m4c": ["caption_{}"],
    "anchor_captioner": ["anchor_bce", "graph_bce", "draft_{}", "caption_{}"],
}


@dataclass(frozen=True)
class Row:
    name: str
    model: str
    run: str  # rows that differ only in decoding share one
    training: tuple[str, ...]
    decoding: tuple[str, ...]


def ladder(model: str) -> list[Row]:
    """From the paper's recipe at the size of `small.yaml` to that file, an option at a time."""
    own, words = f"model_config.{model}", f"model_config.{model}.decoding"

    def losses(kind: str) -> str:
        return f"{own}.losses=[{', '.join(name.format(kind) for name in _LOSSES[model])}]"

    undoing = {  # each option, and the settings that take it out of small.yaml
        "repeats and loose ends banned": [
            f"{words}={{repetition_mask: none, no_loops: false, dangling_words: []}}"
        ],
        "softmax": [
            losses("bce"),
            f"{own}.initial_word_score=-6",
            f"{words}.sum_sources=false",
            "training.max_updates=480",
            "training.lr_steps=[400]",
        ],
        "whole_tokens": [f"{_DATA}.whole_tokens=false"],
        "token_traits": [f"{own}.token_traits=false"],
        "reading_order": [f"{own}.reading_order=false"],
        "copy_classes": [f"{own}.copy_classes=false"],
        "spelling noise": [f"{own}.spelling_swap=0", f"{own}.spelling_dropout=0"],
        "self_critical": [losses("softmax"), "training.max_updates=240"],
        "consensus": [f"{words}.consensus=0"],
    }
    rows, runs = [], {}
    for done, name in enumerate(["the paper's recipe", *(f"+ {option}" for option in undoing)]):
        settings = [s for undo in reversed(list(undoing.values())[done:]) for s in undo]
        training = tuple(s for s in settings if not s.startswith(words))
        decoding = tuple(s for s in settings if s.startswith(words))
        rows.append(
            Row(name, model, runs.setdefault(training, f"{model}_{done}"), training, decoding)
        )
    return rows


def is_flawed(caption: str) -> bool:
    """It repeats a word at once, says three words twice, or ends on a dangling word."""
    words = tokenize(caption)
    triples = list(zip(words, words[1:], words[2:], strict=False))
    return (
        any(first == second for first, second in pairwise(words))
        or len(set(triples)) < len(triples)
        or not words
        or words[-1] in DANGLING.split()
    )


def show(name: str, captions: list[str], images: list[Image]) -> None:
    def cider(part: slice) -> dict:
        references = [image["reference_strs"] for image in images[part]]
        return Scorer(references).score(captions[part], ["cider"])

    last = len(images) - len(images) // FOLDS
    pooled, chosen_on, others = map(cider, (slice(None), slice(last), slice(last, None)))
    low, high = bootstrap([pooled], 1000, 0)[0]["cider"].interval
    first, second, third = (part["cider"].value for part in (pooled, chosen_on, others))
    cells = f"{first:6.1f} [{low:.1f}, {high:.1f}]{second:8.1f}{third:8.1f}"
    print(f"{name:50}{cells}{fmean(map(is_flawed, captions)):8.1%}", flush=True)


def main(folder: Path) -> None:
    images = real_images("train", "val")  # so the last fold is the sample's own split
    folds, anchors = Folds(images, FOLDS, folder), ladder("anchor_captioner")
    rows = [*ladder("l_m4c"), anchors[0], anchors[-1]]
    runs = {row.run: [f"config=projects/{row.model}/small.yaml", *row.training] for row in rows}
    launch([job for run in reversed(runs) for job in folds.training(run, runs[run])])
    launch([job for n, r in enumerate(rows) for job in folds.predicting(r.run, str(n), r.decoding)])
    print(f"{'CIDEr':50}{'all, with its interval':19}{'280':>6}{'70':>8}{'flawed':>8}")
    show("a template", list(map(_template, images)), images)
    for number, row in enumerate(rows):
        name = "small.yaml" if row is anchors[-1] else row.name
        show(f"{row.model}: {name}", folds.captions(str(number)), images)
    for row in (rows[-3], rows[-1]):
        name = f"{row.run}_int8"
        for home in (home for home in folds.folders if not (home / name).exists()):
            export(home / row.run, home / name, in_int8=True)
        launch(folds.predicting(row.run, name, weights=name))
        show(f"{row.model}: small.yaml in int8", folds.captions(name), images)


def _template(image: Image) -> str:
    thing = [*image["image_classes"], "sign"][0]
    return f"a {thing} that says {' '.join(image['ocr_tokens'][:3])} on it"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path([*sys.argv[1:], scratch][0]).absolute())
