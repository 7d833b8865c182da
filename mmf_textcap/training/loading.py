"""Loads given batches of a data set, in workers if there are any."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils.data import DataLoader

from mmf_textcap.training.dataset import CaptionDataset
from mmf_textcap.training.order import Key
from mmf_textcap.training.settings import TrainingSettings
from mmf_textcap.training.signals import ignore_in_worker


@contextmanager
def loading(
    dataset: CaptionDataset, batches: Iterable[list[Key]], training: TrainingSettings
) -> Iterator[Iterator[Any]]:
    workers = training.num_workers
    if isinstance(batches, list):
        workers = min(workers, len(batches) - 1) if batches else 0
    loader: DataLoader = DataLoader(
        dataset,  # type: ignore[arg-type]
        batch_sampler=batches,
        collate_fn=dict,
        num_workers=workers,
        pin_memory=training.pin_memory,
        worker_init_fn=ignore_in_worker,
        generator=torch.Generator(),  # or it would draw from dropout's
    )
    loaded: Any = iter(loader)
    try:
        yield loaded
    finally:
        # Workers ignore the signal with which Python would end them. Dropping `loaded` also does.
        getattr(loaded, "_shutdown_workers", lambda: None)()
