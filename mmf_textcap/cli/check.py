"""`textcap check`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("predictions", type=Path, metavar="PREDICTIONS", help="an EvalAI file")
    parser.add_argument(
        "--against",
        type=Path,
        metavar="FILE",
        required=True,
        help="the split: TextCaps or COCO JSON, or an imdb .npy; captions are not needed",
    )
    parser.set_defaults(command=run)


def run(options: argparse.Namespace) -> None:
    from mmf_textcap.data.formats.annotations import read_ids  # keeps --help quick
    from mmf_textcap.scoring.prediction_files import check_submission

    ids = read_ids(options.against)
    check_submission(options.predictions, ids, options.against)
    print(f"{options.predictions} is ready: one caption for each of the {len(ids):,} images.")
