"""The one decoding loop: beam search, which at a width of one is greedy decoding or sampling.

R is the number of unfinished captions, and W the width. A state is anything whose rows
`select_rows` can take, and a `context` has a row for each image, which only the constraints read.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from mmf_textcap.decoding.constraints import Constraints
from mmf_textcap.errors import InputError
from mmf_textcap.layers.states import select_rows

Step = Callable[[Any, Tensor], Tensor]  # state, previous indices (R,) -> scores (R, outputs)


@dataclass(frozen=True)
class Beams:
    """Each image's captions, the likeliest first."""

    indices: Tensor  # (B, W, max steps), padded with the end index
    scores: Tensor  # (B, W) summed log-softmax over the allowed outputs; -inf for no caption


@dataclass(frozen=True)
class Draws:
    """What decides K sampled captions for each image."""

    quantiles: Tensor  # (B or 1, K, max steps) in (0, 1): where each word is in its distribution
    temperatures: Tensor  # (K,)


def sample(
    step: Step, state: Any, context: Tensor, constraints: Constraints, draws: Draws
) -> Beams:
    """K captions per image, in the order of the `draws`. Their scores have a gradient."""
    size, count = len(context), len(draws.temperatures)
    image = torch.arange(size, device=context.device).repeat_interleave(count)
    quantiles = draws.quantiles.expand(size, -1, -1).flatten(0, 1)
    temperatures = draws.temperatures.repeat(size)[:, None]

    def draw(log_p: Tensor, rows: Tensor, position: int) -> tuple[Tensor, Tensor]:
        log_p = (log_p / temperatures[rows]).log_softmax(-1)
        sums = log_p.detach().exp().cumsum(1)
        if not sums.is_cpu:  # a parallel sum can rise by rounding, even at a banned word
            sums = sums.masked_fill(log_p.isinf(), 0).cummax(1).values
        chosen = torch.searchsorted(sums, quantiles[rows, position, None] * sums[:, -1:])
        chosen = chosen.clamp(max=sums.size(1) - 1)  # where scores are not numbers
        return log_p.gather(1, chosen), chosen

    beams = search(step, select_rows(state, image), context[image], constraints, 1, draw)
    return Beams(beams.indices.view(size, count, -1), beams.scores.view(size, count))


def search(
    step: Step,
    state: Any,
    context: Tensor,
    constraints: Constraints,
    width: int = 1,
    draw: Callable[[Tensor, Tensor, int], tuple[Tensor, Tensor]] | None = None,
) -> Beams:
    """Write `width` captions per image from a fresh `state`, which is used up."""
    size, steps, device = len(context), constraints.max_steps, context.device
    end = constraints.end
    done = torch.full((size, width, steps), end, device=device)
    done_scores = torch.full((size, width), -torch.inf, device=device)
    image = torch.arange(size, device=device)  # of each row of the state
    rank, previous = torch.zeros_like(image), torch.full_like(image, constraints.start)
    paths, totals = done[:, 0, :0], torch.zeros(size, device=device)
    for position in range(steps):
        log_p = constraints.log_p(step(state, previous), paths, context[image], width)
        options = draw(log_p, image, position) if draw else log_p.topk(min(width, log_p.size(1)))
        parents, chosen, totals = _best_extensions(*options, totals, image, rank, (size, width))
        paths = torch.cat([paths[parents], chosen[..., None]], 2)

        ends = (chosen == end) | (position == steps - 1)
        if ends.any():
            ended = torch.where(ends, totals, -torch.inf)
            done_scores, best = torch.cat([done_scores, ended], 1).topk(width)
            padded = F.pad(paths, (0, steps - 1 - position), value=end)
            done = torch.cat([done, padded], 1).take_along_dim(best[..., None], 1)

        # A score only falls, so a caption that is already behind the finished ones is given up.
        live = image, rank = (~ends & (totals > done_scores[:, -1:])).nonzero(as_tuple=True)
        if not len(image):
            break
        state = select_rows(state, parents[live])
        previous, paths, totals = chosen[live], paths[live], totals[live]

    if not done_scores[:, 0].isfinite().all():
        raise InputError("The model's scores are not numbers. Use an earlier checkpoint.")
    return Beams(done.masked_fill(done_scores.isinf()[..., None], end), done_scores)


def _best_extensions(
    best: Tensor,
    indices: Tensor,
    totals: Tensor,
    image: Tensor,
    rank: Tensor,
    shape: tuple[int, int],
) -> tuple[Tensor, Tensor, Tensor]:
    """From each row's best `indices`, each image's W best ways on: row, index, total (B, W)."""
    table = best.new_full((*shape, best.size(1)), -torch.inf)
    table[image, rank] = totals[:, None] + best
    rows = image.new_zeros(shape)
    rows[image, rank] = torch.arange(len(image), device=image.device)
    totals, places = table.flatten(1).topk(shape[1])
    parents = rows.gather(1, places // best.size(1))
    return parents, indices[parents, places % best.size(1)], totals
