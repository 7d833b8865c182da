"""`textcap prepare`."""

import argparse
import shlex
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files = {
        "train": "JSON records with image_id, reference_strs, ocr_tokens and image_classes",
        "val": "the same, for validation (default: a tenth of the training images)",
        "test": "the same; captions are optional",
    }
    for split, text in files.items():
        parser.add_argument(
            f"--{split}", type=Path, metavar="FILE", required=split == "train", help=text
        )
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="a new folder")
    parser.add_argument(
        "--min-images",
        type=int,
        default=3,
        metavar="N",
        help="a word joins the vocabulary when N images need it (default: %(default)s)",
    )
    parser.set_defaults(command=run)


def run(options: argparse.Namespace) -> None:
    from mmf_textcap.data.prepare import prepare  # keeps --help quick

    files = {split: path for split in ("train", "val", "test") if (path := getattr(options, split))}
    prepared = prepare(files, options.out, options.min_images)
    for name, records in prepared.splits.items():
        captions = sum(len(record.references) for record in records)
        tokens = sum(len(record.scene.ocr) for record in records)
        classes = sum(len(record.scene.class_names) for record in records)
        held_out = "" if name in files else " (held out of the training file)"
        print(
            f"{name}: {len(records):,} images, {captions:,} captions, {tokens:,} OCR tokens, "
            f"{classes:,} class names{held_out}"
        )
    fields = prepared.fields
    print(f"vocabulary: {len(prepared.vocabulary):,} words")
    print(f"OCR boxes: {'yes' if fields.has_ocr_boxes else 'no'}")
    print(f"OCR confidences: {'yes' if fields.has_confidence else 'no'}")
    root = shlex.quote(f"dataset_config.ocr_captions.root={options.out}")
    print(f"\nTo train:\n  mmf_run config=projects/l_m4c/small.yaml {root} env.save_dir=save/small")
