"""`textcap score`."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from mmf_textcap.cli.options import add_columns, whole_number
from mmf_textcap.scoring.titles import JAVA_SECONDS, TITLES

MAX_RESAMPLES = 100_000
SIGNIFICANT = 0.05


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "predictions",
        type=Path,
        nargs="+",
        metavar="PREDICTIONS",
        help="EvalAI files; each later one is tested against the first",
    )
    parser.add_argument(
        "references", type=Path, metavar="REFERENCES", help="any file that `textcap prepare` reads"
    )
    add_columns(parser)
    parser.add_argument("--json", action="store_true", help="print unrounded scores as JSON")
    parser.add_argument("--per-image", action="store_true", help="--json, with each image's scores")
    parser.add_argument(
        "--tokenised", action="store_true", help="the references are tokenised; use them as given"
    )
    parser.add_argument(
        "--by-character", action="store_true", help="for scripts such as Chinese, Japanese or Thai"
    )
    for name in ("meteor", "spice"):
        parser.add_argument(
            f"--{name}", action="store_true", help=f"add {TITLES[name]}; needs Java"
        )
    numbers = {
        "time-limit": (JAVA_SECONDS, 1, 10**6, "seconds for each Java score"),
        "resamples": (1000, 0, MAX_RESAMPLES, "for intervals and tests; 0 for none"),
        "seed": (0, 0, 2**32, "of the resampling"),
    }
    for name, (default, least, most, text) in numbers.items():
        parser.add_argument(
            f"--{name}",
            type=whole_number(least, most),
            default=int(default),
            metavar="N",
            help=f"{text} (default: %(default)s)",
        )
    parser.set_defaults(command=run)


def run(options: argparse.Namespace) -> None:
    from mmf_textcap.data.formats.columns import Columns  # these keep --help quick
    from mmf_textcap.scoring.comparison import Settings, compare_files

    java = [name for name in ("meteor", "spice") if getattr(options, name)]
    settings = Settings(
        java,
        options.time_limit,
        options.resamples,
        options.seed,
        options.per_image,
        options.tokenised,
        options.by_character,
        Columns(options.image_column, options.caption_column),
    )
    comparison = compare_files(options.predictions, options.references, settings)
    systems = comparison.systems
    if options.json or options.per_image:
        print(json.dumps(systems if len(systems) > 1 else systems[0], indent=2))
    else:
        print(_table(systems))
    for note in comparison.notes:
        print(f"note: {note}", file=sys.stderr)
    if comparison.failures:
        sys.exit("\n".join(f"error: {failure}" for failure in comparison.failures))


def _table(systems: list[dict[str, Any]]) -> str:
    """A row for each metric, and a column for each file."""
    rows = [["", *(system["predictions"] for system in systems)]]
    for name, title in TITLES.items():
        if any(name in system for system in systems):
            rows.append([title, *(_cell(system, name) for system in systems)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines.append("")
    if systems[0]["intervals"]:
        lines.append("In brackets: the 95% bootstrap interval.")
    if any(system["p_values"] for system in systems):
        lines.append(f"p: paired bootstrap test against the first file; * is p < {SIGNIFICANT}.")
    return "\n".join([*lines, systems[0]["signature"]])


def _cell(system: dict[str, Any], name: str) -> str:
    if name not in system:
        return "     -"
    cell = f"{system[name]:6.2f}"
    if interval := system["intervals"].get(name):
        cell += f" [{interval[0]:.1f}, {interval[1]:.1f}]"
    if p_value := system["p_values"].get(name):
        cell += f" p={p_value:.3f}{'*' if p_value < SIGNIFICANT else ''}"
    return cell
