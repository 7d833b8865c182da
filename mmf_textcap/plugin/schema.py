"""The one schema of an experiment: the type and range of every value that we or MMF read.

`configs/defaults.yaml` and `configs/datasets/` hold the defaults and say what each key means.
"""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from mmf_textcap.errors import InputError
from mmf_textcap.inputs.settings import Limit, Steps
from mmf_textcap.parsing import Count, Factor, Text, Whole
from mmf_textcap.training.settings import TrainingSettings

ROLES = ("answer_processor", "context_processor", "phoc_processor")  # the processors that are used


def _unsupported(remedy: str) -> AfterValidator:
    def refuse(value: Any) -> None:
        if value and value != -1:
            raise InputError(f"It is not supported. {remedy}")

    return AfterValidator(refuse)


@dataclass(frozen=True)
class Part:
    """A loss, metric, processor, optimiser or scheduler."""

    type: str
    params: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Training(TrainingSettings):
    trainer: str
    experiment_name: Text
    seed: Annotated[int, Field(ge=-1, lt=2**32)] | None
    device: Literal["auto", "cpu", "cuda"]
    clip_norm_mode: Literal["all"]
    lr_scheduler: bool
    lr_steps: list[Whole]
    lr_ratio: Factor
    use_warmup: bool
    warmup_factor: Factor
    warmup_iterations: Whole
    logger_level: Literal["debug", "info", "warning", "error", "critical"]
    log_format: Literal["simple", "json"]
    log_detailed_config: bool
    should_not_log: bool
    stdout_capture: bool
    tensorboard: bool
    evaluate_metrics: Annotated[Any, _unsupported("Lower training.evaluation_interval instead.")]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lr_steps != sorted(self.lr_steps):
            raise InputError(f"give lr_steps={self.lr_steps} in rising order.")
        if self.use_warmup and not self.warmup_iterations:
            raise InputError("in place of warmup_iterations=0, set use_warmup=false.")


@dataclass(frozen=True)
class Evaluation:
    metrics: list[Any]
    predict: bool
    predict_file_format: Literal["json", "csv"]


@dataclass(frozen=True)
class Reset:
    all: bool
    optimizer: bool
    counts: bool


@dataclass(frozen=True)
class Checkpoint:
    max_to_keep: Annotated[int, Field(ge=-1)]
    resume: bool
    resume_best: bool
    resume_file: Text | None
    reset: Reset
    resume_zoo: Annotated[Any, _unsupported("Convert the zoo's archive with `textcap import`.")]
    pretrained_state_mapping: Annotated[Any, _unsupported("resume_file loads all weights.")]


@dataclass(frozen=True)
class Distributed:
    init_method: str | None
    backend: str
    rank: Whole
    world_size: Count
    no_spawn: bool
    port: Annotated[Any, _unsupported("Have Slurm start torchrun instead.")]


@dataclass(frozen=True)
class Folders:
    cache_dir: str
    data_dir: str
    save_dir: Text
    log_dir: str | None
    report_dir: Text | None
    tensorboard_logdir: Text | None


@dataclass(frozen=True)
class Sections:
    """All but the blocks of the model and of the data set."""

    run_type: str
    device_id: Whole
    learning_rate: Factor | None
    optimizer: Part
    scheduler: Part
    training: Training
    evaluation: Evaluation
    checkpoint: Checkpoint
    distributed: Distributed
    env: Folders

    def __post_init__(self) -> None:
        if not set(self.run_type.split("_")) <= {"train", "val", "test", "inference", "predict"}:
            raise InputError(
                f"run_type={self.run_type}: give train, val or test, or several as in train_val."
            )
        if self.training.tensorboard and self.trains and not find_spec("tensorboard"):
            raise InputError("training.tensorboard needs a package. Run: pip install tensorboard")

    @property
    def trains(self) -> bool:
        return "train" in self.run_type

    @property
    def splits(self) -> list[str]:
        """Read as MMF reads `run_type`: by the words that it contains."""
        words = {
            "train": ["train"],
            "val": ["train", "val"],
            "test": ["test", "inference", "predict"],
        }
        return [split for split, signs in words.items() if any(s in self.run_type for s in signs)]


@dataclass(frozen=True)
class ModelBlock:
    """The trainer's keys in `model_config.<model>`. The others are the model's own."""

    losses: list[Any]
    finetune_lr_scale: Factor


@dataclass(frozen=True)
class DataBlock:
    """The keys of `dataset_config.<data set>` that every source has."""

    max_features: Limit
    captions_per_example: Annotated[int, Field(ge=1, le=100)]
    use_ocr: bool
    word_vectors: Text | None
    processors: dict[str, Any]
    balance: bool = False


@dataclass(frozen=True)
class ProcessorParams:
    """Those of all our processors, since YAML that swaps a type keeps the earlier `params`."""

    max_length: Limit = 50
    max_seq_length: Limit | None = None
    max_copy_steps: Steps | None = None
    whole_tokens: bool | None = None
    vocab_file: Text | None = None
    vectors_file: Text = "glove.6B.300d.txt"
    word_list: Text | None = None
    unknown_value: float = 0.0
    model_file: Text = "wiki.en.bin"
    model_name: Text = "distilbert/distilbert-base-cased"
    data_dir: Text = ""
