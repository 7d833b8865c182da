"""`textcap export`."""

import argparse
from pathlib import Path

from mmf_textcap.cli.options import add_user_dir, add_word_vectors


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run folder or a checkpoint")
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="a new folder")
    parser.add_argument(
        "--int8", action="store_true", help="8-bit weights: a quarter of the size, and faster"
    )
    add_user_dir(parser)
    add_word_vectors(parser)
    parser.set_defaults(command=run)


def run(options: argparse.Namespace) -> None:
    from mmf_textcap.checkpoints.exports import export  # keeps --help quick

    model = export(options.run, options.out, options.word_vectors, options.int8)
    size = sum(path.stat().st_size for path in options.out.iterdir())
    print(f"Exported {model.plan.model} to {options.out}: {size / 10**6:.1f} MB.")
    print(f"extractor: {model.spec.extractor}")
    if vectors := model.plan.inputs.word_vectors:
        print(f"word vectors, which stay outside it: {vectors.file}")
