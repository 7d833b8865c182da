"""One optimiser step. Over any number of batches and processes, it is that of one large batch."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from mmf_textcap import processes
from mmf_textcap.errors import InputError
from mmf_textcap.models.contract import Model
from mmf_textcap.training.dataset import CaptionDataset, Samples
from mmf_textcap.training.forward import forward, on_device
from mmf_textcap.training.objectives import loss_counts, loss_values
from mmf_textcap.training.settings import Recipe

_REMEDY = "Earlier checkpoints are kept. Try a lower optimizer.params.lr."


def parameter_groups(model: Model) -> list[dict[str, Any]]:
    """Those that learn from nothing, then the pretrained ones."""
    slow = [parameter for part in model.pretrained_parts() for parameter in part.parameters()]
    slow_ids = set(map(id, slow))
    return [{"params": [p for p in model.parameters() if id(p) not in slow_ids]}, {"params": slow}]


class _Losses(nn.Module):
    """Returns the losses alone, so that DDP can tell which weights they do not use."""

    def __init__(self, model: Model, dataset: CaptionDataset, recipe: Recipe) -> None:
        super().__init__()
        self.model, self.dataset, self.recipe = model, dataset, recipe

    def forward(self, samples: Samples, updates_done: int) -> Tensor:
        output = forward(self.model, self.dataset, samples, updates_done)
        return loss_values(self.recipe.losses, samples, output)


def fuse(optimizer: torch.optim.Optimizer) -> None:
    """Use the one-pass kernel of Adam and AdamW, unless the experiment names another."""
    for group in optimizer.param_groups:
        if isinstance(optimizer, torch.optim.Adam) and not group["foreach"]:
            group["fused"] = group["fused"] is not False


class Updater:
    def __init__(self, model: Model, dataset: CaptionDataset, recipe: Recipe) -> None:
        training, device = recipe.settings, model.device
        self.model, self.named_losses = model, recipe.losses
        self.optimizer = recipe.optimizer(parameter_groups(model))
        self.optimizer.param_groups[1]["lr"] *= recipe.finetune_lr_scale
        fuse(self.optimizer)
        self.autocast = training.autocast(device)
        self.max_norm = training.max_grad_l2_norm if training.clip_gradients else None
        self.scaler = torch.GradScaler(device.type, enabled=training.fp16)
        self.losses: Any = _Losses(model, dataset, recipe)
        if processes.count() > 1:  # an ablation, or a batch without text, leaves weights unused
            finds = training.find_unused_parameters is not False
            self.losses = DistributedDataParallel(self.losses, find_unused_parameters=finds)
        self.needs_all = processes.count() > 1 and training.find_unused_parameters is False

    def __call__(
        self, batches: Sequence[Samples], are_real: Sequence[bool], number: int
    ) -> dict[str, float]:
        """Returns each loss, their total and the gradient's norm."""
        self.optimizer.zero_grad()
        losses = self._accumulate(batches, are_real, number - 1)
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
        parts = dict(zip(self.named_losses, losses.tolist(), strict=True))
        return {"total_loss": total.item(), **parts, "grad_norm": norm.item()}

    def _accumulate(
        self, batches: Sequence[Samples], are_real: Sequence[bool], done: int
    ) -> Tensor:
        """Weighs each batch's mean losses by its share of the update's words, tokens or images."""
        counts = torch.stack([loss_counts(self.named_losses, batch) for batch in batches])
        counts = (counts * torch.tensor(are_real)[:, None]).to(self.model.device)
        shares = counts / processes.total(counts.sum(0)).clamp(min=1)
        sums = torch.zeros_like(shares[0])
        for batch, share in zip(batches, shares, strict=True):
            waits = processes.count() > 1 and batch is not batches[-1]
            with self.losses.no_sync() if waits else nullcontext():
                with self.autocast:
                    weighted = self.losses(on_device(batch, self.model), done) * share
                # DDP averages over processes, but the shares already add up to one.
                self.scaler.scale(weighted.sum() * processes.count()).backward()
            sums += weighted.detach()
        return processes.total(sums)
