"""Five-fold cross-validation of each option: `python -m benchmarks.quality [FOLDER]`.

With a FOLDER the runs are kept, and a second call goes on where the first stopped.
"""

import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from benchmarks.folds import Folds, Image, launch, real_images
from mmf_textcap.checkpoints.exports import export
from mmf_textcap.scoring.bootstrap import bootstrap
from mmf_textcap.scoring.ptb import tokenize
from mmf_textcap.scoring.scorer import Scorer

FOLDS = 5
# Wider than the words that decoding bans at the end.
DANGLING = (
    "a an and are as at by called for from has have in is its letter letters named number numbers "
    "of on or reading reads say saying says that the titled to which with word words"
)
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
    training: list[str]
    decoding: list[str]


def undoing(model: str) -> dict[str, list[str]]:
    """Each option of `small.yaml`, and the settings that take it out."""
    own, words = f"model_config.{model}", f"model_config.{model}.decoding"
    bce, softmax = (
        f"{own}.losses=[{', '.join(name.format(kind) for name in _LOSSES[model])}]"
        for kind in ("bce", "softmax")
    )
    return {
        "bans": [f"{words}={{repetition_mask: none, no_loops: false, dangling_words: []}}"],
        "softmax": [
            bce,
            f"{own}.initial_word_score=-6",
            f"{words}.sum_sources=false",
            "training={max_updates: 480, lr_steps: [400]}",  # it learns more slowly
        ],
        "whole_tokens": [f"{_DATA}.whole_tokens=false"],
        "token_traits": [f"{own}.token_traits=false"],
        "reading_order": [f"{own}.reading_order=false"],
        "copy_classes": [f"{own}.copy_classes=false"],
        "spelling_noise": [f"{own}.spelling_swap=0", f"{own}.spelling_dropout=0"],
        "self_critical": [softmax, "training.max_updates=240"],
    }


def without(model: str, name: str, options: Sequence[str], *more: str) -> Row:
    settings = [s for option in reversed(options) for s in undoing(model)[option]] + [*more]
    decoding = [setting for setting in settings if ".decoding" in setting]
    run = "-".join([model, *(option for option in options if option != "bans")])
    return Row(f"{model}: {name}", model, run, [s for s in settings if s not in decoding], decoding)


def table() -> list[Row]:
    """From the paper's recipe at the size of `small.yaml` up to that file, then side steps."""
    options, last = list(undoing("l_m4c")), "self_critical"
    consensus = "model_config.l_m4c.decoding.consensus=64"
    return [
        without("l_m4c", "the paper's recipe", options),
        *(without("l_m4c", f"+ {name}", options[n + 1 :]) for n, name in enumerate(options)),
        without("l_m4c", "small.yaml with consensus", [], consensus),
        without("l_m4c", "first stage with consensus", [last], consensus),
        *(
            without("l_m4c", f"first stage without {name}", [name, last])
            for name in ("softmax", "whole_tokens", "reading_order")
        ),
        without("anchor_captioner", "the paper's recipe", options),
        without("anchor_captioner", "small.yaml", []),
    ]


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
    folds, rows = Folds(images, FOLDS, folder), table()
    runs = {row.run: [f"config=projects/{row.model}/small.yaml", *row.training] for row in rows}
    launch([job for run in reversed(runs) for job in folds.training(run, runs[run])])
    launch([job for row in rows for job in folds.predicting(row.run, row.name, row.decoding)])
    print(f"{'CIDEr':50}{'all, with its interval':19}{'280':>6}{'70':>8}{'flawed':>8}")
    show("a template", list(map(_template, images)), images)
    for row in rows:
        show(row.name, folds.captions(row.name), images)
    for model in _LOSSES:
        name = f"{model}_int8"
        for home in (home for home in folds.folders if not (home / name).exists()):
            export(home / model, home / name, in_int8=True)
        launch(folds.predicting(model, name, weights=name))
        show(f"{model}: small.yaml in int8", folds.captions(name), images)


def _template(image: Image) -> str:
    thing = [*image["image_classes"], "sign"][0]
    return f"a {thing} that says {' '.join(image['ocr_tokens'][:3])} on it"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path([*sys.argv[1:], scratch][0]).absolute())
