"""Each `small.yaml` on real images: `python -m benchmarks.quality [FOLDER]`.

With a FOLDER the runs are kept, and a second call goes on where the first stopped.
"""

import sys
import tempfile
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.launching import UNCHOSEN, captions_in, is_trained, launch
from benchmarks.shared_data import real_images, shared_data
from mmf_textcap.checkpoints.exports import export
from mmf_textcap.data.prepare.from_text import prepare
from mmf_textcap.scoring.bootstrap import bootstrap
from mmf_textcap.scoring.ptb import tokenize
from mmf_textcap.scoring.scorer import Scorer

Image = Mapping[str, Any]  # a record of the sample data
MODELS = ("anchor_captioner", "l_m4c", "l_cnmt")
# Wider than the words that decoding bans at the end.
DANGLING = (
    "a an and are as at by called for from has have in is its letter letters named number numbers "
    "of on or reading reads say saying says that the titled to which with word words"
)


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


def show(name: str, by_image: Mapping[str, str], images: Sequence[Image]) -> None:
    captions = [by_image[image["image_id"]] for image in images]
    scores = Scorer([image["reference_strs"] for image in images]).score(captions, ["cider"])
    low, high = bootstrap([scores], 1000, 0)[0]["cider"].interval
    cider = f"CIDEr {scores['cider'].value:5.1f} ({low:.1f} to {high:.1f})"
    print(f"{name:40}{cider}, {fmean(map(is_flawed, captions)):.1%} flawed", flush=True)


def main(folder: Path) -> None:
    data, files = folder / "data", shared_data() / "textcaps"
    if not data.exists():
        prepare({"train": files / "train_2000.json", "val": files / "dev_500.json"}, data, 3)

    def job(command: str, model: str, run: str, *settings: str) -> tuple[str, list[str]]:
        places = f"dataset_config.ocr_captions.root={data}", f"env.save_dir={folder / run}"
        return command, [f"config=projects/{model}/small.yaml", *places, *settings]

    launch([job("run", m, m, *UNCHOSEN) for m in MODELS if not is_trained(folder / m)])
    for model in (model for model in MODELS if not (folder / f"{model}_int8").exists()):
        export(folder / model, folder / f"{model}_int8", in_int8=True)
    runs = {run: model for model in MODELS for run in (model, f"{model}_int8")}
    reports = {run: folder / "reports" / run for run in runs}
    due = [run for run in runs if not reports[run].exists()]
    launch([job("predict", runs[run], run, f"env.report_dir={reports[run]}") for run in due])

    images = real_images("dev_500")
    chose = {image["image_id"] for image in real_images("sample_train", "sample_val")}
    systems = {"a template": {image["image_id"]: _template(image) for image in images}}
    systems |= {run: captions_in(min(reports[run].iterdir())) for run in runs}
    systems["L-CNMT, published"] = captions_in(shared_data() / "predictions/l_cnmt_dg_val.json")
    for scored in (images, [image for image in images if image["image_id"] not in chose]):
        print(f"{len(scored)} images")
        for name, captions in systems.items():
            show(name, captions, scored)


def _template(image: Image) -> str:
    thing = [*image["image_classes"], "sign"][0]
    return f"a {thing} that says {' '.join(image['ocr_tokens'][:3])} on it"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path([*sys.argv[1:], scratch][0]).absolute())
