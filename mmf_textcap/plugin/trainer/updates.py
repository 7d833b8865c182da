"""One optimiser step. Over any number of batches and processes, it is that of one large batch."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from omegaconf import DictConfig
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from mmf_textcap import processes
from mmf_textcap.errors import InputError

_REMEDY = "Earlier checkpoints are kept. Try a lower optimizer.params.lr."


def autocast(training: DictConfig, device: torch.device) -> torch.autocast:
    dtype = torch.float16 if training.fp16 else torch.bfloat16
    return torch.autocast(device.type, dtype, enabled=training.fp16 or training.bf16)


def loss_names(model: Any) -> list[str]:
    return [loss.name for loss in model.losses.losses]


def loss_counts(model: Any, batch: Any) -> Tensor:
    """How many terms each loss averages in `batch`. Other people's losses count by example."""
    criteria = [loss.loss_criterion for loss in model.losses.losses]
    by_example = len(batch["example"])
    counts = [c.count(batch) if hasattr(c, "count") else by_example for c in criteria]
    return torch.tensor(counts, dtype=torch.float32)


def stacked_losses(output: dict[str, Any]) -> Tensor:
    return torch.stack([loss.float().mean() for loss in output["losses"].values()])


class _Losses(nn.Module):
    """Returns the losses alone, so that DDP can tell which weights they do not use."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Any) -> Tensor:
        return stacked_losses(self.model(batch))


def fuse(optimizer: torch.optim.Optimizer) -> None:
    """Use the one-pass kernel of Adam and AdamW, unless the experiment names another."""
    for group in optimizer.param_groups:
        if isinstance(optimizer, torch.optim.Adam) and not group["foreach"]:
            group["fused"] = group["fused"] is not False


class Updater:
    def __init__(
        self, model: nn.Module, optimizer: Any, training: DictConfig, device: torch.device
    ) -> None:
        self.model, self.optimizer, self.device = model, optimizer, device
        fuse(optimizer)
        self.autocast = autocast(training, device)
        self.max_norm = training.max_grad_l2_norm if training.clip_gradients else None
        self.scaler = torch.GradScaler(device.type, enabled=training.fp16)
        self.losses: Any = _Losses(model)
        if processes.count() > 1:  # an ablation, or a batch without text, leaves weights unused
            finds = training.find_unused_parameters is not False
            self.losses = DistributedDataParallel(self.losses, find_unused_parameters=finds)
        self.needs_all = processes.count() > 1 and training.find_unused_parameters is False

    def __call__(
        self, batches: Sequence[Any], are_real: Sequence[bool], number: int
    ) -> dict[str, float]:
        """Returns each loss, their total and the gradient's norm."""
        self.optimizer.zero_grad()
        losses = self._accumulate(batches, are_real)
        if not (total := losses.sum()).isfinite():
            raise InputError(f"The loss is {total.item()} at update {number}. {_REMEDY}")

        if self.needs_all and any(
            p.requires_grad and p.grad is None for p in self.model.parameters()
        ):
            raise InputError(
                "Some weights are unused. Remove training.find_unused_parameters=false."
            )
        self.scaler.unscale_(self.optimizer)
        learning = [p for p in self.model.parameters() if p.grad is not None]
        norm = nn.utils.get_total_norm([p.grad for p in learning if p.grad is not None])
        # With fp16 the scaler skips an overflow and lowers its scale, which helps down to 1.
        if not norm.isfinite() and self.scaler.get_scale() <= 1:
            raise InputError(f"The gradient is {norm.item()} at update {number}. {_REMEDY}")
        if self.max_norm is not None:
            nn.utils.clip_grads_with_norm_(learning, self.max_norm, norm)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        parts = dict(zip(loss_names(self.model), losses.tolist(), strict=True))
        return {"total_loss": total.item(), **parts, "grad_norm": norm.item()}

    def _accumulate(self, batches: Sequence[Any], are_real: Sequence[bool]) -> Tensor:
        """Weighs each batch's mean losses by its share of the update's words, tokens or images."""
        counts = torch.stack([loss_counts(self.model, batch) for batch in batches])
        counts = (counts * torch.tensor(are_real)[:, None]).to(self.device)
        shares = counts / processes.total(counts.sum(0)).clamp(min=1)
        sums = torch.zeros_like(shares[0])
        for batch, share in zip(batches, shares, strict=True):
            waits = processes.count() > 1 and batch is not batches[-1]
            with self.losses.no_sync() if waits else nullcontext():
                with self.autocast:
                    weighted = self.losses(batch.to(self.device)) * share
                # DDP averages over processes, but the shares already add up to one.
                self.scaler.scale(weighted.sum() * processes.count()).backward()
            sums += weighted.detach()
        return processes.total(sums)
