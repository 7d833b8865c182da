"""What holds on the bundled release and on MMF's main branch, whichever is installed."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers

from mmf_textcap import DistilBertTextProcessor
from mmf_textcap.cli.main import main
from mmf_textcap.compat.version import current
from mmf_textcap.plugin.configuration import load_yaml
from tests.commands import MODELS, predict, quick, refusal, run, weights
from tests.pages import commands_of, execute

EXAMPLE = Path(__file__).parents[1] / "examples" / "m4c_captioner"


@pytest.mark.parametrize("model", MODELS)
def test_a_short_run_trains_resumes_predicts_and_exports(model):
    losses = "[caption_softmax, {type: self_critical, params: {after: 4}}]"
    run(*quick(model, f"model_config.{model}.losses={losses}", "run_type=train"))
    stored = torch.load("run/best.ckpt")["config"]["training"]["trainer"]
    assert stored == ("textcap_trainer" if current.RUNS_OUR_TRAINER else "mmf")
    first, record = weights("run/current.ckpt"), Path("run/config.yaml").read_text()
    entries = predict("config=run/config.yaml", "training.batch_size=3")
    assert [entry["image_id"] for entry in entries] == [f"val_{n:05}" for n in range(7)]
    assert Path("run/config.yaml").read_text() == record
    main(["export", "run", "--out=model"])
    assert predict("config=run/config.yaml", "env.save_dir=model") == entries

    run(
        "config=run/config.yaml",
        "checkpoint.resume=true",
        "training={max_updates: 6, log_interval: 1}",
    )
    assert torch.load("run/current.ckpt")["num_updates"] == 6
    key = "network.classifier.weight"
    assert not torch.equal(weights("run/current.ckpt")[key], first[key])
    logged = [line for line in Path("run/train.log").read_text().splitlines() if "train/" in line]
    assert ["self_critical: 0.0000," in line for line in logged] == [True, False, False]


def test_missing_and_foreign_weights_are_refused():
    assert "There are no trained weights" in refusal(predict, *quick("l_m4c"))
    torch.save({"model": {"linear.weight": torch.ones(1)}}, "other.ckpt")
    message = refusal(predict, *quick("l_m4c", "checkpoint.resume_file=other.ckpt"))
    assert "a model from outside mmf_textcap" in message
    run(*quick("l_m4c"))
    wider = "model_config.l_m4c.transformer.hidden_size=256"
    assert "hidden_size=128 where this has 256" in refusal(predict, *quick("l_m4c", wider))


def test_the_example_trains_mmfs_captioner_with_our_processors(capsys, monkeypatch):
    monkeypatch.setenv("PWD", str(Path.cwd()))
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    for command in commands_of("examples/m4c_captioner/README.md"):
        execute(*command)
    assert "['olga', 'unseen', '<pad>', '<pad>'] (4, 300) 2" in capsys.readouterr().out
    entries = json.loads(next(Path("save").rglob("reports/*.json")).read_text())
    assert [entry["caption"] for entry in entries] == ["a bottle of lumi", "a bottle of vesa"]
    own = {"includes": ["config.yaml"], "training": {"a_key_of_theirs": 1, "max_updates": 1}}
    Path("theirs.yaml").write_text(json.dumps(own | {"env": {"save_dir": "theirs"}}))
    run("config", "theirs.yaml", "model", "m4c_captioner", "dataset", "textcaps")
    assert "a_key_of_theirs: 1" in Path("theirs/config.yaml").read_text()


def test_uncased_distilbert_gives_the_ids_of_the_models_bert():
    text = "A café's 3.50 Coca-Cola, UNBELIEVABLY cold"
    ours = DistilBertTextProcessor(model_name="distilbert/distilbert-base-uncased")({"text": text})
    real = transformers.AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")(text)
    assert ours["input_ids"][: ours["length"]].tolist() == real["input_ids"]
    assert ours["tokens"] == real.tokens()


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-8", "\r"), ("utf-16", "\r\n")]
)
def test_yaml_as_people_save_it_is_read_or_names_the_cause(encoding, line_end):
    lines = ["", "includes: [projects/l_m4c/demo.yaml]", "", "training: {experiment_name: café}"]
    (path := Path("my run.YML")).write_bytes(line_end.join(lines).encode(encoding))
    if encoding == "utf-16":
        assert "is not a valid UTF-8 YAML file" in refusal(run, f"config={path}")
    else:
        settings = load_yaml(path)
        assert (settings.model, settings.training.experiment_name) == ("l_m4c", "café")
