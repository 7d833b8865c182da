"""The layouts that captions come in, and the advice that a file in doubt gets."""

import csv
import json
import re
from pathlib import Path

import pytest
from PIL import Image

from mmf_textcap.cli.main import main
from mmf_textcap.data.formats.annotations import Annotations, read_annotations
from mmf_textcap.data.formats.columns import Columns
from mmf_textcap.errors import InputError
from tests.commands import refusal

TWO = {"a.jpg": ["A stop sign."], "b.jpg": ["A beer, cold."]}
BOTH = {"a.jpg": ["A stop sign.", "A red sign."]}
FLICKR30K = "image_name| comment_number| comment\na.jpg| 0| A stop sign.\n"


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return name


def read(name, content=None, image=None, captions=()):
    path = Path(name if content is None else write(name, content))
    file = Annotations(path, Columns(image, captions), needs_captions=True)
    return {record.scene.image_id: record.references for record in file.records}


def problem(*arguments, **options):
    with pytest.raises(InputError) as error:
        read(*arguments, **options)
    assert arguments[0] in str(error.value)
    return str(error.value)


def photos(*names):
    for number, name in enumerate(names):
        Path(name).parent.mkdir(exist_ok=True, parents=True)
        Image.new("RGB", (40, 30), (number * 20, 0, 0)).save(name)


def prepare(*arguments, names=(), out="out"):
    """Each split's captions. The photos with these `names` have no text."""
    write("ocr.json", [{"image": name, "ocr_tokens": []} for name in names])
    quick = ["--backbone=thumbnails"] * any(Path().rglob("*.jpg"))
    main(["prepare", *arguments, *quick, "--ocr=ocr.json", "--min-images=1", f"--out={out}"])
    splits = json.loads(Path(out, "dataset.json").read_text())["images"]
    return {split: read(f"{out}/{split}.json") for split in splits}


def task(image, *texts, cancelled=False):
    result = {"from_name": "caption", "type": "textarea", "value": {"text": list(texts)}}
    answer = {"was_cancelled": cancelled, "result": [result]}
    guess = {"result": [result | {"value": {"text": ["A model's guess."]}}]}
    return {"id": 1, "data": {"captioning": image}, "annotations": [answer], "predictions": [guess]}


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "json"])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"caption": "one", "comment": "blurry - retake"}, ["one"]),
        ({"description": "taken in Leeds", "text": "one"}, ["one"]),
        ({"caption": "one", "text": "STOP", "check": "a doubtful word"}, ["one"]),
        ({"caption": "", "text": "STOP"}, []),
        ({"caption": "one", "caption_2": "two", "Caption3": "three"}, ["one", "two", "three"]),
        ({"text 1": "one", "text 2": "two", "caption_id": "7"}, ["one", "two"]),
        ({"title": "one", "taken": "2024-01-01 10:00"}, ["one"]),
        ({"caption": ["one", "it's two"]}, ["one", "it's two"]),
        ({"caption": "one", "captions": ["one", "two"]}, ["one", "two"]),
        ({"caption": "['one' 'two']"}, ["one", "two"]),
        ({"caption": "[sic] one"}, ["[sic] one"]),
    ],
)
def test_every_format_takes_the_same_fields(suffix, fields, expected):
    row, name = {"File Name": "a.jpg", **fields}, f"in.{suffix}"
    write(name, [row] if suffix == "json" else row)
    if suffix.endswith("sv"):
        with Path(name).open("w", newline="") as file:
            csv.writer(file, "excel" if suffix == "csv" else "excel-tab").writerows(
                [row, row.values()]
            )
    assert read(name) == {"a.jpg": expected}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("open_clip.csv", "filepath\ttitle\na.jpg\tA stop sign.\nb.jpg\tA beer, cold.", TWO),
        ("Flickr8k.token.txt", "a.jpg#0\tA stop sign.\n\nb.jpg#0\tA beer, cold.\n", TWO),
        ("results.token", "a.jpg#0\tA stop sign.\na.jpg#1\tA red sign.\n", BOTH),
        ("results.csv", FLICKR30K + "a.jpg| 1| A red sign.", BOTH),
        (
            "quote.csv",
            FLICKR30K + 'a.jpg| 1| " Sunna " is written .',
            {"a.jpg": ["A stop sign.", '" Sunna " is written .']},
        ),
        ("quote.tsv", 'image\tcaption\na.jpg\t"STOP" it says', {"a.jpg": ['"STOP" it says']}),
        ("quote.csv", 'image,caption\na.jpg,"STOP" it says', {"a.jpg": ['"STOP" it says']}),
        (
            "open.tsv",
            'image\tcaption\na.jpg\t"Open says it\nb.jpg\tA beer\nc.jpg\tIt is 12"\nd.jpg\tA book',
            {
                "a.jpg": ['"Open says it'],
                "b.jpg": ["A beer"],
                "c.jpg": ['It is 12"'],
                "d.jpg": ["A book"],
            },
        ),
        ("lines.csv", 'image,caption\na.jpg,"A sign,\nred, big"', {"a.jpg": ["A sign,\nred, big"]}),
        ("short.csv", "image,caption,caption,note\na.jpg,A stop sign.,A red sign.", BOTH),
        ("pandas.csv", ",image,caption\n0,a.jpg,\"['A stop sign.', 'A red sign.']\"", BOTH),
        ("blip.json", [{"image": "a.jpg", "caption": BOTH["a.jpg"]}], BOTH),
        ("by_name.json", {name: texts[0] for name, texts in TWO.items()}, TWO),
        ("min.json", [{"captioning": "a.jpg", "id": 4, "caption": BOTH["a.jpg"]}], BOTH),
        ("min.json", [{"captioning": "a.jpg", "caption": {"text": BOTH["a.jpg"]}}], BOTH),
        ("studio.csv", "captioning,id,caption\na.jpg,1,A stop sign.\na.jpg,1,A red sign.", BOTH),
        (
            "studio.json",
            [task("a.jpg", *BOTH["a.jpg"]), task("b.jpg", "junk", cancelled=True)],
            BOTH | {"b.jpg": []},
        ),
        *(
            (
                "folders.csv",
                f"filename,{field},caption\na.jpg,x{end},one\na.jpg,y{end},two",
                {"x/a.jpg": ["one"], "y/a.jpg": ["two"]},
            )
            for field, end in [("folder", ""), ("filepath", "/a.jpg")]
        ),
    ],
)
def test_the_layouts_that_captions_come_in(name, content, expected):
    assert read(name, content) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("bar.csv", FLICKR30K + "a.jpg| 1   A board .", "record 3 has 2 of the header's 3 cells"),
        ("shift.csv", "image,n,caption,note\na.jpg,1 A sign,blurry", "record 2 has 3 of"),
        ("open.csv", 'image,caption\na.jpg,"Open\nb.jpg,A beer\nc.jpg,It is 12"', "line 2"),
        ("open.csv", 'image_id,caption\n1,"Open\n2,A beer\n3,It is 12"', "line 2"),
        ("list.csv", "image,caption\na.jpg,['one'; 'two']", "record 2 (image a.jpg)"),
        ("flickr.txt", "a.jpg#0\tA sign\nwith a tail", "line 2 names no photo"),
        ("keys.json", '{"a":["one"],"b":["two"],"a":["three"]}', "repeats the key 'a'"),
        ("keys.jsonl", '{"image":"a","text":"one","text":"two"}', "line 1 repeats the key 'text'"),
        (
            "mixed.json",
            [{"image": "a.jpg", "caption": "one"}, {"image": "a.jpg", "text": "two"}],
            "record 2 (image a.jpg) has no caption under caption",
        ),
        (
            "ids.csv",
            "image_id,image,caption\n1,a.jpg,one\n1,b.jpg,two",
            "record 3 (image 1) names b.jpg, but that id is a.jpg",
        ),
        ("split.csv", "image,caption,split\na.jpg,one,val\nb.jpg,two,", "record 3 (image b.jpg)"),
        ("book.xlsx", "PK", "Save it as CSV"),
    ],
)
def test_a_row_that_cannot_be_used_is_named(name, content, message):
    assert message in problem(name, content)


@pytest.mark.parametrize(
    ("header", "option", "column"),
    [
        ("image;title;description", "--caption-column", "title"),
        ("image;Bildtext;comment", "--caption-column", "Bildtext"),
        ("image;alt text;text", "--caption-column", "alt text"),
        ("image;Caption EN;Caption DE", "--caption-column", "Caption EN"),
        ("Bild;caption;Vorschau", "--image-column", "Bild"),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(header, option, column, capsys):
    last = "small.jpg" if option == "--image-column" else "taken in Leeds"
    rows = {f"{n}.jpg": f"a sign that says {n}" for n in range(5)}
    write("in.csv", "\n".join([header, *(f"{n};{text};{last}" for n, text in rows.items())]))
    write("mine.json", [{"image_id": name, "caption": text} for name, text in rows.items()])
    assert option in refusal(lambda: prepare("--train=in.csv", names=rows))
    assert option in refusal(main, ["score", "mine.json", "in.csv"])
    assert "has no field nothing" in refusal(
        main, ["score", "mine.json", "in.csv", option, "nothing"]
    )

    main(["score", "mine.json", "in.csv", option, column, "--json"])
    assert json.loads(capsys.readouterr().out)["rouge_l"] == pytest.approx(100)
    splits = prepare("--train=in.csv", option, column, names=rows)
    assert splits["train"] | splits["val"] == {name: [text] for name, text in rows.items()}
    assert f"from {column.lower().replace(' ', '_')}" in capsys.readouterr().out


def test_named_caption_columns_add_up_and_replace_the_known_ones():
    row = {"image": "a.jpg", "reference_strs": ["no"], "caption": "no", "en": "one", "de": "eins"}
    assert read("in.json", [row], captions=["EN", "de"]) == {"a.jpg": ["one", "eins"]}
    assert read("in.json", [row, row], captions=["reference_strs"]) == {"a.jpg": ["no"]}


def test_advice_on_a_files_name_and_header_works():
    lines = "\n".join(json.dumps({"file_name": n, "text": texts[0]}) for n, texts in TWO.items())
    document = json.dumps(TWO, indent=1)
    table = "a.jpg\tA stop sign.\nb.jpg\tA beer, cold."
    for name, content in [
        ("1.json", lines),
        ("2.jsonl", document),
        ("3.tab", f"image\ttext\n{table}"),
    ]:
        (suffix,) = re.findall(r"name (?:it|the file) (\.\w+)", problem(name, content))
        assert read(f"renamed{suffix}", content) == TWO
    header = problem("bare.txt", table).rpartition("such as: ")[2]
    assert read("bare.txt", f"{header}\n{table}") == TWO


def test_advice_on_cells_and_quotes_works():
    assert "in double quotes" in problem("in.csv", 'image,caption\na.jpg,It says "GO", twice')
    assert 'as ""' in problem("in.csv", 'image,caption\na.jpg,"It says "GO", twice"')
    assert read("in.csv", 'image,caption\na.jpg,"It says ""GO"", twice"') == {
        "a.jpg": ['It says "GO", twice']
    }


def test_rows_with_an_empty_caption_are_skipped_and_counted(capsys):
    rows = {f"{n}.jpg": "a sign" for n in range(4)}
    write("in.csv", "image,caption\n0.jpg,\n9.jpg, \n" + "\n".join(f"{n},a sign" for n in rows))
    splits = prepare("--train=in.csv", names=rows)
    assert splits["train"] | splits["val"] == {name: ["a sign"] for name in rows}
    printed = capsys.readouterr().out
    assert "in.csv: images from image, captions from caption" in printed
    assert "skipped 2 rows" in printed
    write("mine.json", [{"image_id": name, "caption": text} for name, text in rows.items()])
    main(["score", "mine.json", "in.csv"])
    printed = capsys.readouterr()
    assert "images:4|" in printed.out and "skipped 2 rows" in printed.err


def test_karpathys_own_splits_are_kept(capsys):
    marks = ["train", "restval", "val", "train", "test", "val", "test"]
    images = [
        {
            "filepath": f"{'train' if mark == 'train' else 'val'}2014",
            "filename": f"p{n % 4}.jpg" if n < 5 else f"q{n}.jpg",
            "imgid": n,
            "cocoid": 100 + n,
            "split": mark,
            "sentences": [{"raw": f"A sign {word}.", "tokens": ["a", "sign"]} for word in "xy"],
        }
        for n, mark in enumerate(marks)
    ]
    names = [f"coco/{image['filepath']}/{image['filename']}" for image in images]
    photos(*names)
    write("k.json", {"dataset": "coco", "images": images})
    splits = prepare("--train=k.json", "--images=coco", names=names)
    assert {name: list(split) for name, split in splits.items()} == {
        "train": ["100", "101", "103"],
        "val": ["102", "105"],
        "test": ["104", "106"],
    }
    assert splits["val"]["102"] == ["A sign x.", "A sign y."]
    assert (
        prepare("--train=k.json", "--val=k.json", "--images=coco", names=names, out="again")
        == splits
    )

    capsys.readouterr()
    write("mine.json", [{"image_id": 104, "caption": "a"}, {"image": names[6], "caption": "a"}])
    main(["score", "mine.json", "k.json"])
    printed = capsys.readouterr()
    assert "images:2|" in printed.out and "Scored: test." in printed.err
    write("mine.json", [{"image_id": 104, "caption": "a"}])
    assert "1 missing id: '106'" in refusal(main, ["score", "mine.json", "k.json"])


def test_label_studios_uploads_find_the_original_photos():
    names = [f"photos/p{n}.jpg" for n in range(4)]
    photos(*names)
    uploads = [f"/data/upload/1/0a1b2c3{n}-p{n}.jpg" for n in range(4)]
    write("in.json", [{"captioning": name, "id": 1, "caption": "a sign"} for name in uploads])
    splits = prepare("--train=in.json", "--images=photos", names=names)
    assert sorted(splits["train"] | splits["val"]) == uploads


def test_text_files_beside_the_photos():
    names = ["train/0.jpg", "train/sub/0.jpg", "val/0.jpg", "val/1.jpg"]
    photos(*names)
    for name in names[1:]:
        write(name.replace(".jpg", ".txt"), f"a sign\nin {name}\n")
    assert "train/0.jpg has no caption. Add 0.txt" in problem("train")
    write("train/0.txt", "a sign")
    splits = prepare("--train=train", "--val=val", names=names)
    assert splits["train"] == {names[0]: ["a sign"], names[1]: ["a sign", f"in {names[1]}"]}
    assert list(splits["val"]) == names[2:]

    photos("val/1.png")
    assert "such as 1.png.txt" in problem("val")
    write("val/1.png.txt", "another")
    assert read("val")["1.png"] == ["another"]
    write("val/2.txt", "lost")
    assert "val/2.txt has no photo" in problem("val")


def test_a_comma_cannot_push_a_captions_end_into_the_notes():
    def read(*lines):
        Path("a.csv").write_text("\n".join(lines))
        return [record.references for record in read_annotations(Path("a.csv"), needs_ocr=False)]

    with pytest.raises(InputError, match="line 2 may have a comma inside its caption"):
        read("image,caption,notes", "a.jpg,A sign, red and white", "b.jpg,A book,")
    assert read("image,caption,notes", 'a.jpg,"A sign, red", ok') == [["A sign, red"]]
    assert read("image,caption,notes", "a.jpg, A sign, ok") == [["A sign"]]


def test_a_prepared_folder_as_references_names_its_split():
    for name in ("dataset.json", "vocabulary.txt"):
        Path(name).touch()
    with pytest.raises(InputError, match=r"Give one split: val\.json"):
        read_annotations(Path())
