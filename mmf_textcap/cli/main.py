"""The entry point of `textcap`."""

import argparse
from collections.abc import Sequence
from importlib.metadata import version

from mmf_textcap.cli import prepare
from mmf_textcap.errors import exit_on_input_error


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("textcap", description="Tools around mmf_textcap's models.")
    parser.add_argument("--version", action="version", version=version("mmf_textcap"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    summary = "turn captions and OCR tokens into a data set"
    prepare.add_arguments(commands.add_parser("prepare", help=summary, description=summary))
    options = parser.parse_args(arguments)
    with exit_on_input_error():
        options.command(options)
