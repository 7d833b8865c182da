"""Runs the commands and programs that the docs show, on tiny stand-ins for the reader's files."""

import json
import re
import shlex
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from benchmarks.scene_photos import write_scene_photos
from mmf_textcap.cli.main import main
from mmf_textcap.data.scenes.generate import generate_scene
from mmf_textcap.plugin import launcher
from tests import official_files
from tests.commands import FEW_SCENES, fresh_mmf, quick, run

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    str(path.relative_to(ROOT))
    for pattern in ("*.md", "docs/*.md", "projects/*/*.md", "examples/*/*.md")
    for path in ROOT.glob(pattern)
)
# These are patterns, need a download or an installation, or have a test of their own.
NOT_RUN = re.compile(
    r"^(make|pip|curl|torchrun|git|cd|python)\b|\[--|FILE|m4c_captioner|=config.yaml"
    r"|save/(m4c|coco|joint)\b|--meteor|TextCaps_0.1_train|photos.yaml"
)
TINY = "{hidden_size: 16, layers: 1, heads: 2, feed_forward_size: 16}"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
    )


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A reader's folder, with `save/demo` from `make demo`."""
    folder = tmp_path_factory.mktemp("docs")
    official_files.write_tree(folder / "cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMF_CACHE_DIR", str(folder / "cache"))
        write_scene_photos(files := folder / "files", {"train": 5})
        patch.chdir(files)
        run(*quick("anchor_captioner", "env.save_dir=save/demo"))
        rows = map(json.loads, Path("train.jsonl").read_text().splitlines())
        lines = ["image;caption", *(f"{row['file_name']};{row['text']}" for row in rows)]
        Path("captions.csv").write_text("\n".join(lines))
        for name in ("photo.jpg", "holiday/a.jpg", "new_photos/a.jpg"):
            Path(name).parent.mkdir(exist_ok=True)
            generate_scene("val", 0).picture.save(name)
        words = list(map(asdict, generate_scene("val", 0).record.scene.ocr))
        Path("words.json").write_text(json.dumps([{"image": "photo.jpg", "ocr": words}]))
        entries = [{"image_id": name, "caption": f"a can of {name}"} for name in ("beer", "tea")]
        for name in ("predictions", "references", "TextCaps_0.1_test"):
            Path(f"{name}.json").write_text(json.dumps(entries))
        yield files
    shutil.rmtree(folder)


def shrunk(name, arguments):
    """Only sizes, and the words that a scene happens to hold, differ from the docs."""
    word = generate_scene("val", 0).record.scene.ocr[0].text
    arguments = [re.sub(r"\b(olga|pepa)\b", word, argument) for argument in arguments]
    if name == "textcap":
        arguments += ["--ocr=words.json"] * ("--about" in arguments)
        return arguments + ["--backbone=thumbnails"] * (arguments[0] == "prepare")
    config = next(a for a in arguments if a.startswith("config="))
    if name == "mmf_run":
        arguments += ["training.max_updates=2", "training.batch_size=2"]
    if config.endswith("demo.yaml"):
        arguments.append(FEW_SCENES)
    if config.endswith("anchor_captioner/defaults.yaml"):
        arguments += [f"model_config.anchor_captioner={{transformer: {TINY}, fc7_size: 0}}"]
    return [*arguments, "training.num_workers=0"]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "bash") or blocks(p, "python")])
def test_a_pages_commands_and_programs_run(page, home, monkeypatch):
    shutil.copytree(home, "reader")
    monkeypatch.chdir("reader")
    for line in "".join(blocks(page, "bash")).replace("\\\n", "").splitlines():
        words = shlex.split(line.removeprefix(".venv/bin/"), comments=True)
        if words and not NOT_RUN.search(" ".join(words)):
            command = {"mmf_run": launcher.run, "mmf_predict": launcher.predict, "textcap": main}
            with fresh_mmf():
                command[words[0]](shrunk(words[0], words[1:]))
    for program in blocks(page, "python"):
        exec(program, {})


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        titles = re.findall(r"^#+ (.*)", target.read_text() if anchor else "", re.MULTILINE)
        slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
        assert anchor in ["", *slugs], f"{file}#{anchor}"
