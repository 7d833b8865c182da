"""What every version of MMF needs at run time. Each patch is made in MMF's own namespace."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

from mmf.datasets.databases.readers import feature_readers
from mmf.utils import checkpoint
from mmf.utils.timer import Timer
from omegaconf import OmegaConf

from mmf_textcap.checkpoints.reading import read_checkpoint
from mmf_textcap.data.stores.published import shared_lmdb

_mmf_torch_load = checkpoint.Checkpoint._torch_load
_mmf_time = Timer.get_time_hhmmss


def apply() -> None:
    checkpoint.Checkpoint.save_config = _save_config
    checkpoint.Checkpoint._torch_load = _torch_load
    Timer.get_time_hhmmss = _time_without_colons
    feature_readers.lmdb = SimpleNamespace(open=lambda path, **_: shared_lmdb(path))


def _time_without_colons(*arguments: Any, **options: Any) -> str:
    """A `format` is given for the names of logs and reports, where Windows refuses a colon."""
    text = _mmf_time(*arguments, **options)
    return text.replace(":", "-") if options.get("format") else text


def _save_config(self: Any) -> None:
    """Only a new run writes `config.yaml`, so that resuming and predicting keep its record."""
    path, checkpoint = Path(self.ckpt_foldername, "config.yaml"), self.config.checkpoint
    resumes = (checkpoint.resume or checkpoint.resume_file) and any(path.parent.glob("*.ckpt"))
    if "train" in self.config.run_type and not resumes:
        path.write_text(OmegaConf.to_yaml(self.config, resolve=True), encoding="utf-8")


def _torch_load(self: Any, file: str) -> Any:
    """MMF's trainers read exported models too."""
    is_export = str(file).endswith(".safetensors")
    return read_checkpoint(Path(file)) if is_export else _mmf_torch_load(self, file)
