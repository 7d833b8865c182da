"""Our models, data sets, losses and metrics as MMF's registry and its own trainers want them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

from mmf.common.registry import registry
from mmf.datasets.base_dataset import BaseDataset
from mmf.datasets.base_dataset_builder import BaseDatasetBuilder
from mmf.models.base_model import BaseModel
from mmf.modules.metrics import BaseMetric
from omegaconf import DictConfig
from torch import nn

from mmf_textcap.checkpoints.description import described_weights, load_into
from mmf_textcap.decoding.decoded import Decoded
from mmf_textcap.errors import InputError
from mmf_textcap.plugin.assembly import current_setup
from mmf_textcap.plugin.experiment import SOURCES
from mmf_textcap.registry import LOSSES, METRICS, MODELS
from mmf_textcap.resources import shipped
from mmf_textcap.training.forward import forward
from mmf_textcap.training.metrics import Evaluated
from mmf_textcap.training.predictions import evalai_entry
from mmf_textcap.training.updates import parameter_groups


class MmfModel(BaseModel):
    own: Any  # the registered class

    @classmethod
    def config_path(cls) -> str:
        return str(getattr(cls.own, "defaults", ""))

    def build(self) -> None:
        self.experiment, self.setup = current_setup()
        self.model, self.is_trained = self.setup.model, bool(self.setup.start.weights)

    def forward(self, samples: Any) -> dict[str, Any]:
        self.is_trained |= self.training
        if not self.is_trained:
            raise InputError("The model has no trained weights. Set checkpoint.resume_file.")
        done = registry.get("num_updates", 0, no_warning=True)
        return forward(self.model, self.setup.datasets[samples["dataset_type"]], samples, done)

    def get_optimizer_parameters(self, config: DictConfig) -> list[dict[str, Any]]:
        fresh, pretrained = parameter_groups(self.model)
        rate = config.optimizer.params.lr * self.experiment.recipe.finetune_lr_scale
        return [fresh, pretrained | {"lr": rate}]

    def state_dict(self, *_: Any, **__: Any) -> dict[str, Any]:
        return described_weights(self.model)

    def load_state_dict(self, weights: Mapping[str, Any], *_: Any, **__: Any) -> Any:
        """Always strict, whatever MMF asks for."""
        load_into(self.model, weights, "The checkpoint", any_words=self.experiment.sections.trains)
        self.is_trained = True
        return nn.Module().load_state_dict({})  # nothing is missing or left over


class MmfDataset(BaseDataset):
    """MMF wants all three splits, and none empty, so one that is not needed has one example."""

    def __init__(self, name: str, config: DictConfig, split: str) -> None:
        super().__init__(name, config, split)
        self.own: Any = current_setup()[1].datasets.get(split)

    def init_processors(self) -> None:
        """They are already at work."""

    def __len__(self) -> int:
        return len(self.own) if self.own else 1

    def __getitems__(self, examples: Sequence[int]) -> Any:
        epoch = registry.get("current_epoch", 0, no_warning=True) * (self.dataset_type == "train")
        return self.own.__getitems__([(epoch, example) for example in examples])

    def __getitem__(self, example: int) -> Any:
        return self.__getitems__([example])

    def format_for_prediction(self, report: Any) -> list[dict[str, Any]]:
        """MMF writes one file, so any further captions go into it."""
        return [
            evalai_entry(self.own, example, image[0])
            | ({"captions": list(map(asdict, image))} if len(image) > 1 else {})
            for example, image in self.own.captions(report).items()
        ]

    def on_prediction_end(self, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """In annotation order, though MMF shuffles the validation split."""
        places = {record.scene.image_id: place for place, record in enumerate(self.own.records)}
        return sorted(entries, key=lambda entry: places[entry["image_id"]])


class MmfBuilder(BaseDatasetBuilder):
    NAME: str

    def __init__(self) -> None:
        super().__init__(self.NAME)

    @classmethod
    def config_path(cls) -> str:
        return str(shipped(f"configs/datasets/{cls.NAME}.yaml"))

    def build(self, config: DictConfig, dataset_type: str = "train") -> None:
        current_setup()

    def load(self, config: DictConfig, dataset_type: str = "train") -> MmfDataset:
        return MmfDataset(self.NAME, config, dataset_type)

    def update_registry_for_model(self, config: DictConfig) -> None:
        """A model is given what it needs."""


class MmfLoss(nn.Module):
    own: Any

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.forward = type(self).own(**params).__call__


class MmfMetric(BaseMetric):
    NAME: str
    own: Any

    def __init__(self, **params: Any) -> None:
        super().__init__(self.NAME)
        self.metric = type(self).own(**params)
        self.required_params = ["example", *(member.name for member in fields(Decoded))]

    def calculate(self, samples: Any, report: Any) -> float:
        dataset = current_setup()[1].datasets[samples.dataset_type]
        if not dataset.has_references:
            raise InputError(f"The {dataset.name} split has no captions to score. Use mmf_predict.")
        captions = dataset.captions(report)
        return self.metric(Evaluated(dataset, [captions[n] for n in range(len(dataset))], report))


def _adapting(base: type, register: Any) -> Any:
    return lambda name, own: register(name)(type(name, (base,), {"NAME": name, "own": own}))


MODELS.watch(_adapting(MmfModel, registry.register_model))
LOSSES.watch(_adapting(MmfLoss, registry.register_loss))
METRICS.watch(_adapting(MmfMetric, registry.register_metric))
for _name, _source in SOURCES.items():
    _adapting(MmfBuilder, registry.register_builder)(_name, _source)
