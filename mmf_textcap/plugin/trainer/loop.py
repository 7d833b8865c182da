"""The training loop: when to update, log, validate, save and stop."""

import logging
import math
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from copy import deepcopy
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any

import mmf
import numpy as np
import torch
from mmf.common.registry import registry
from mmf.modules.metrics import Metrics
from mmf.utils.build import build_scheduler
from omegaconf import DictConfig, OmegaConf
from tqdm import tqdm

from mmf_textcap import processes
from mmf_textcap.checkpoints.description import read_weights
from mmf_textcap.errors import InputError
from mmf_textcap.plugin.datasets import CaptionDataset
from mmf_textcap.plugin.logs import log_scores, progress_bar
from mmf_textcap.plugin.predictions import samples
from mmf_textcap.plugin.trainer import evaluation, state
from mmf_textcap.plugin.trainer.batches import loading
from mmf_textcap.plugin.trainer.updates import Updater
from mmf_textcap.training.curves import Curves
from mmf_textcap.training.order import Order, Update
from mmf_textcap.training.progress import Progress
from mmf_textcap.training.run_folder import RunFolder
from mmf_textcap.training.run_record import describe_run
from mmf_textcap.training.signals import StopRequest, stop_requests

logger = logging.getLogger(__name__)


class Loop:
    def __init__(
        self,
        config: DictConfig,
        updater: Updater,
        splits: Mapping[str, CaptionDataset],
        metrics: Metrics,
    ) -> None:
        self.config, self.updater, self.splits, self.metrics = config, updater, splits, metrics
        training = self.training = config.training
        self.folder = RunFolder(Path(config.env.save_dir))
        self.scheduler = (
            build_scheduler(updater.optimizer, config) if training.lr_scheduler else None
        )
        sizes = len(splits["train"]), training.batch_size, training.update_frequency
        piece = training.cpu_piece_size if updater.device.type == "cpu" else None
        self.order = Order(*sizes, training.seed, processes.rank(), processes.count(), piece)
        epochs = training.max_epochs
        self.max_updates = epochs * self.order.updates_per_epoch if epochs else training.max_updates
        self.validation = splits["val"].split.fingerprint(), len(splits["val"])
        self.progress = self._starting_point()
        self.saved = self.progress.num_updates
        self.curves: Curves | None = None
        self._announce()

    def run(self) -> None:
        """Returns once the last update is validated and saved; exits after SIGTERM or Ctrl-C."""
        progress = self.progress
        start = progress.current_epoch, progress.epoch_position
        keys = (batch for update in self.order.updates(*start) for batch in update.batches)
        with ExitStack() as stack:
            stop = stack.enter_context(stop_requests())
            if processes.is_main():
                self.curves = stack.enter_context(closing(self._open_curves()))
            loaded = stack.enter_context(loading(self.splits["train"], keys, self.training))
            bar = stack.enter_context(progress_bar(progress.num_updates, self.max_updates))
            stack.enter_context(torch.autograd.set_detect_anomaly(self.training.detect_anomaly))
            self._renew_best()
            self.started = time.perf_counter(), progress.num_updates
            for update in self.order.updates(*start):
                self._validate_save_or_stop(stop)
                if self._is_finished():
                    break
                self._update(update, loaded)
                bar.update()

    def _starting_point(self) -> Progress:
        resumes = not self.config.checkpoint.reset.all
        progress = state.resume(self.config, self.updater, self.folder) if resumes else Progress()
        if len(set(processes.gather(progress.num_updates))) > 1:
            raise InputError(f"The machines see different runs in {self.folder.path}. Share it.")
        remedy = f"Raise training.max_{'epochs' if self.training.max_epochs else 'updates'}"
        if progress.num_updates > self.max_updates:
            raise InputError(
                f"The run in {self.folder.path} already has {progress.num_updates} updates. "
                f"{remedy} to continue it."
            )
        if progress.num_updates == self.max_updates:
            logger.warning("This run is complete. %s to continue it.", remedy)
        self.is_described = False
        if not resumes:
            self._describe(self.config.checkpoint.resume_file)
        return progress

    def _describe(self, started_from: object) -> None:
        """Interpolations stay, so that the cache is found on another machine too."""
        origin = {"checkpoint": {"resume_file": str(started_from) if started_from else None}}
        settings = OmegaConf.to_yaml(OmegaConf.merge(self.config, origin))
        model: Any = self.updater.model
        if processes.is_main():
            describe_run(
                self.folder.path,
                model.description,
                settings,
                mmf.__version__,
                dict(zip(("data", "images"), self.validation, strict=True)),
            )
        self.is_described = True

    def _open_curves(self) -> Curves:
        board = Path(self.config.env.tensorboard_logdir or self.folder.path / "tensorboard")
        return Curves(self.folder.path, self.progress, board if self.training.tensorboard else None)

    def _renew_best(self) -> None:
        """Scores compare only on the same data and settings, so on others the best is rescored."""
        progress, model, early = self.progress, self.updater.model, self.training.early_stop
        own, batcher = self.config.model_config[self.config.model], self.splits["val"].batcher
        basis = self.validation, batcher.limits, own.decoding, early.minimize and own.losses
        then, progress.validated_on = (
            progress.validated_on,
            sha256(ascii(basis).encode()).hexdigest()[:16],
        )
        if not progress.best_update or then == progress.validated_on:
            return
        latest = deepcopy(model.state_dict())
        model.load_state_dict(read_weights(self.folder.best))
        report = evaluation.evaluate(model, self.splits["val"], self.training)
        value = evaluation.scores(report, self.metrics)[early.criteria.rpartition("/")[2]]
        model.load_state_dict(latest)
        logger.warning(
            "best.ckpt was validated on other data or settings. It now scores %.4g.", value
        )
        progress.best_metric_value = value
        if progress.best_update != progress.num_updates:
            self._validate(StopRequest())
        if processes.is_main() and progress.best_metric_value == value:
            self.folder.update_best(
                {"best_metric_value": value, "validated_on": progress.validated_on}
            )
        self._describe(self.folder.started_from())

    def _is_finished(self) -> bool:
        progress, early = self.progress, self.training.early_stop
        is_stale = early.enabled and progress.best_update + early.patience < progress.last_validated
        if is_stale:
            logger.info("Early stopping: nothing better since update %d.", progress.best_update)
        return is_stale or progress.num_updates >= self.max_updates

    def _update(self, update: Update, loaded: Iterator[Any]) -> None:
        progress, number = self.progress, self.progress.num_updates + 1
        batches = list(islice(loaded, len(update.batches)))
        if self.scheduler:
            with warnings.catch_warnings(action="ignore"):  # torch frowns on an explicit number
                self.scheduler.step(number - 1)
        entropy = np.random.SeedSequence([self.training.seed, number, processes.rank()])
        torch.manual_seed(int(entropy.generate_state(1)[0]))  # for dropout
        values = self.updater(batches, update.are_real, number)

        progress.num_updates, progress.current_epoch = number, update.epoch
        progress.current_iteration += len(batches)
        progress.epoch_position = update.end
        self._announce()
        if number % self.training.log_interval == 0:
            rate = (number - self.started[1]) / (time.perf_counter() - self.started[0])
            eta = tqdm.format_interval((self.max_updates - number) / rate)
            values["lr"] = self.updater.optimizer.param_groups[0]["lr"]
            self._record("train", values, ups=f"{rate:.2f}", eta=eta)

    def _announce(self) -> None:
        for name in ("num_updates", "current_iteration", "current_epoch"):
            registry.register(name, getattr(self.progress, name))

    def _validate_save_or_stop(self, stop: StopRequest) -> None:
        progress, training, done = self.progress, self.training, self.progress.num_updates
        is_due = done % training.evaluation_interval == 0 or done == self.max_updates
        if is_due and (progress.last_validated < done or done > progress.best_update == 0):
            self._validate(stop)
        signal = int(processes.total(torch.tensor(stop.signal, device=self.updater.device)))
        if self.saved < done and (signal or done % training.checkpoint_interval == 0):
            self._save(is_best=False)
        if signal:
            logger.warning("Stopped at update %d. Continue with checkpoint.resume=true.", done)
            raise SystemExit(128 + max(processes.gather(stop.signal)))

    def _validate(self, stop: StopRequest) -> None:
        dataset, early = self.splits["val"], self.training.early_stop
        report = evaluation.evaluate(self.updater.model, dataset, self.training, stop)
        if report is None:
            return
        values = evaluation.scores(report, self.metrics)
        criterion = early.criteria.rpartition("/")[2]
        for name in ("total_loss", criterion):
            if not math.isfinite(values[name]):
                if name != "total_loss":  # the weights are sound
                    self._save(is_best=False)
                raise InputError(
                    f"The validation's {name} is {values[name]} at update "
                    f"{self.progress.num_updates}. Earlier checkpoints are kept. Mend the cause, "
                    "and continue with checkpoint.resume=true."
                )
        is_best = self.progress.note_validation(values[criterion], early.minimize)
        self._record(
            "val", values, samples(dataset, report.captions), best_update=self.progress.best_update
        )
        self._save(is_best)

    def _record(self, split: str, values: dict[str, float], text: str = "", **notes: Any) -> None:
        progress = self.progress
        place = f"{progress.num_updates}/{self.max_updates}"
        log_scores(split, values, place, epoch=progress.current_epoch, **notes)
        if self.curves:
            self.curves.add(split, progress, values, text)

    def _save(self, is_best: bool) -> None:
        checkpoint = state.snapshot(self.config, self.updater, self.progress)
        if processes.is_main():
            self.folder.save(checkpoint, is_best, self.config.checkpoint.max_to_keep)
        if not self.is_described:  # the settings that it was resumed with now count
            self._describe(self.folder.started_from())
        self.saved = self.progress.num_updates
