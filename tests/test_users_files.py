"""A command replaces or deletes only what we wrote, and clears what a killed one left."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from mmf_textcap.cli.main import main
from mmf_textcap.files import new_file
from mmf_textcap.plugin import launcher
from tests.commands import files, fresh_mmf, quick, refusal, run
from tests.test_data import ROWS, prepare


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    run(*quick("l_m4c", f"env.save_dir={folder}"))
    return folder


@pytest.mark.parametrize("name", ["vocabulary.txt", "run.json", "metrics.jsonl", "config.yaml"])
def test_training_replaces_no_file_of_the_users(name):
    Path("run").mkdir()
    for own in (name, "train.log"):
        Path("run", own).write_text('{"mine": 1}')
    before = files("run")
    assert f"would replace run/{name}" in refusal(run, *quick("l_m4c"))
    assert files("run") == before


def test_training_into_a_prepared_folder_is_refused():
    before = prepare(ROWS)
    settings = quick("l_m4c", "dataset_config.ocr_captions.root=out", "env.save_dir=out")
    assert "would replace out/vocabulary.txt" in refusal(run, *settings)
    assert Path("out/vocabulary.txt").read_bytes() == before["vocabulary.txt"]


@pytest.mark.parametrize("trainer", ["textcap_trainer", "base_trainer"])
def test_a_run_that_saved_nothing_starts_again_unless_its_files_were_changed(trainer):
    settings = quick("l_m4c", f"training.trainer={trainer}")
    for folder in (".notes.v1.tmp", ".best.ckpt.20240101.tmp"):
        Path("run", folder).mkdir(parents=True)
    for _ in range(2):
        run(*settings)
        for path in [*Path("run").rglob("*.ckpt"), *Path("run").glob("*.pth")]:
            path.unlink()
    assert len(list(Path("run").glob(".*.tmp"))) == 2
    assert not [path for path in Path("run").rglob("*") if ":" in path.name]
    Path("run/config.yaml").write_text("mine: 1")
    assert "would replace run/config.yaml" in refusal(run, *settings)


@pytest.mark.parametrize("trainer", ["textcap_trainer", "base_trainer"])
def test_no_report_has_a_colon_in_its_name(trained, trainer):
    settings = [f"checkpoint.resume_file={trained}", f"training.trainer={trainer}"]
    with fresh_mmf():
        launcher.predict(quick("l_m4c", *settings))
    (report,) = Path("run").rglob("reports/*")
    assert ":" not in report.name


def test_html_replaces_only_a_page_of_ours_and_only_with_captions(trained):
    Image.new("RGB", (64, 64)).save("a.png")
    Path("broken.png").touch()
    Path("ocr.json").write_text(json.dumps([{"image": "a.png", "ocr_tokens": []}]))
    Path("index.html").write_text("<!doctype html>mine")
    caption = ["caption", f"--checkpoint={trained}", "--ocr=ocr.json"]
    assert "would replace index.html" in refusal(main, [*caption, "a.png", "--html=index.html"])
    assert Path("index.html").read_text() == "<!doctype html>mine"
    for count in (1, 2):
        main([*caption, *["a.png"] * count, "--html=ours.html"])
    with pytest.raises(SystemExit):
        main([*caption, "broken.png", "--html=ours.html"])
    assert Path("ours.html").read_text().count("<img ") == 2


def test_the_working_folder_stays_the_same_folder(trained):
    before = Path().stat().st_ino
    main(["export", str(trained), "--out=."])
    assert Path.cwd().stat().st_ino == before
    assert sorted(os.listdir()) == ["model.json", "model.safetensors"]  # noqa: PTH208


@pytest.mark.parametrize("is_there", [False, True])
def test_a_rerun_clears_what_a_killed_command_left(is_there):
    if is_there:
        Path("out").mkdir()
    code = (
        "import os, pathlib, mmf_textcap.files as files\n"
        "with files.new_folder(pathlib.Path('out')) as folder: (folder / 'a').touch(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert any(Path().rglob("*.tmp"))
    assert "dataset.json" in prepare(ROWS)
    assert not any(Path().rglob("*.tmp"))


def test_a_living_commands_scratch_is_left_alone():
    with new_file(Path("page")) as first:
        first.write_text("first")
        with new_file(Path("page")) as second:
            second.write_text("second")
    assert Path("page").read_text() == "first"
