"""`textcap caption`."""

import argparse
import json
import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

from mmf_textcap.cli.options import add_own_ocr, add_user_dir, add_word_vectors, whole_number
from mmf_textcap.errors import InputError
from mmf_textcap.structures import MAX_CAPTIONS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, nargs="+", metavar="PATH", help="photos or folders")
    parser.add_argument(
        "--checkpoint", type=Path, metavar="RUN", help="a run or an exported model (default: ours)"
    )
    parser.add_argument(
        "--num-captions",
        type=whole_number(1, MAX_CAPTIONS),
        default=1,
        metavar="K",
        help="for each photo",
    )
    parser.add_argument("--about", metavar="WORD", help="a word in the photo to write about")
    parser.add_argument(
        "--json", action="store_true", help="print words, boxes and captions as JSON"
    )
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page of the photos")
    add_own_ocr(parser)
    add_user_dir(parser)
    add_word_vectors(parser)
    for part in ("backbone", "detector"):
        parser.add_argument(
            f"--{part}", metavar="DIR", help="where the model's is, if it has moved"
        )
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: a GPU if there is one")
    parser.set_defaults(command=run)


def run(options: argparse.Namespace) -> None:
    from tqdm import tqdm  # these keep --help quick

    from mmf_textcap.captioner import Captioner
    from mmf_textcap.data.formats.own_ocr import OwnOcr
    from mmf_textcap.report.page import report
    from mmf_textcap.vision.photos import expand_folders

    if options.html and options.html.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html would write {options.html}. Give a name that ends in .html.")
    photos, own = expand_folders(options.photos), options.ocr and OwnOcr(options.ocr)
    if own:
        own.match_files(photos)
    moved = options.word_vectors, options.backbone, options.detector
    captioner = Captioner.load(options.checkpoint, options.device, *moved)
    if captioner.reader.extractor is None:
        print(
            "note: this model was trained without photos, so it sees only their text.",
            file=sys.stderr,
        )

    failures, opening = 0, "["
    bar = tqdm(total=len(photos), unit="photo", leave=False, disable=len(photos) == 1 or None)
    with bar, report(options.html) if options.html else nullcontext(lambda _: None) as add:

        def fail(error: InputError) -> None:
            nonlocal failures
            failures += 1
            bar.write(f"error: {error}", sys.stderr)
            bar.update()
            add(str(error))

        for result in captioner.caption_all(
            photos,
            options.num_captions,
            options.about,
            lambda p: own.of(str(p)) if own else None,
            fail,
            drafts=options.json or bool(options.html),
        ):
            if options.json:
                ocr, captions = (list(map(asdict, part)) for part in (result.ocr, result.captions))
                bar.write(
                    opening + json.dumps({"image": result.image, "ocr": ocr, "captions": captions})
                )
                opening = ","
            else:
                name = f"{result.image}: " * (photos != options.photos or len(photos) > 1)
                bar.write("\n".join(_printable(name + caption.text) for caption in result.captions))
            bar.update()
            add(result)
    if options.json:
        print("[]" if opening == "[" else "]")
    if failures:
        sys.exit(
            f"{failures:,} of {len(photos):,} photos got no caption." if len(photos) > 1 else 1
        )


def _printable(line: str) -> str:
    """A terminal would obey the control characters in a file's name or in a token."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
