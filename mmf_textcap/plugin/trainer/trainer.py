"""The trainer: what it loads, and the order of its stages."""

import logging
from pathlib import Path
from typing import Any

from mmf.common.registry import registry
from mmf.trainers.base_trainer import BaseTrainer
from mmf.utils.general import print_model_parameters

from mmf_textcap import processes
from mmf_textcap.checkpoints.description import read_checkpoint, read_weights
from mmf_textcap.networks.linear import multiply_in_int8
from mmf_textcap.plugin.logs import log_scores
from mmf_textcap.plugin.predictions import summary, write_predictions
from mmf_textcap.plugin.settings import needed_splits, own_device
from mmf_textcap.plugin.trainer import evaluation
from mmf_textcap.plugin.trainer.loop import Loop
from mmf_textcap.plugin.trainer.updates import Updater

logger = logging.getLogger(__name__)


@registry.register_trainer("textcap_trainer")
class TextcapTrainer(BaseTrainer):
    def _set_device(self) -> None:
        self.device, self.local_rank = own_device(self.config), self.config.device_id
        registry.register("current_device", self.device)

    def load_datasets(self) -> None:
        """Only the splits that are needed. Every process builds, since each machine needs files."""
        builder = registry.get_builder_class(self.config.datasets)()
        data = self.config.dataset_config[self.config.datasets]
        builder.build(data)
        self.splits = {
            name: builder.load_dataset(data, name) for name in needed_splits(self.run_type)
        }

    def load_metrics(self) -> None:
        self.metrics = evaluation.build_metrics(self.config.evaluation.metrics)

    def load_extras(self) -> None:
        if path := self.config.checkpoint.resume_file:
            content = read_checkpoint(Path(path))
            self.model.load_state_dict(content.get("model", content))
            if content.get("int8") and "train" not in self.run_type:
                multiply_in_int8(self.model)
            logger.info("Weights: %s", path)

    def parallelize_model(self) -> None:
        if "train" in self.run_type:
            self.updater = Updater(self.model, self.optimizer, self.config.training, self.device)

    def train(self) -> None:
        print_model_parameters(self.model)
        if "train" in self.run_type:
            loop = Loop(self.config, self.updater, self.splits, self.metrics)
            loop.run()
            if processes.is_main():
                self.model.load_state_dict(read_weights(loop.folder.best))
                loop.folder.save_final(self.config.model, self.model.state_dict())
            processes.copy_main_weights(self.model)
            logger.info("The best weights are those of update %d.", loop.progress.best_update)
        self.inference()
        logger.info("Finished run in %s", self.total_timer.get_time_since_start())

    def _inference_run(self, dataset_type: str) -> None:
        dataset = self.splits[dataset_type]
        report: Any = evaluation.evaluate(self.model, dataset, self.config.training)
        if dataset.has_references and not self.config.evaluation.predict:
            log_scores(dataset_type, evaluation.scores(report, self.metrics))
        elif processes.is_main():
            write_predictions(self.config, dataset, report.captions, self.model)
            logger.info("%s", summary(dataset, report.captions))
