"""Draws many captions, and keeps those that agree best with the others.

The likeliest caption is short and safe. The one that shares most with what else could be said
is the better guess at what people wrote.
"""

from typing import Any

import torch
from torch import Tensor

from mmf_textcap.decoding.config import DecodingConfig
from mmf_textcap.decoding.constraints import Constraints
from mmf_textcap.decoding.search import Beams, Draws, Step, sample, search
from mmf_textcap.networks.states import select_rows
from mmf_textcap.scoring.cider import SIGMA
from mmf_textcap.scoring.ngrams import ORDERS
from mmf_textcap.text.vocabulary import END

_ROWS_AT_ONCE = 1024  # samples, so that memory does not grow with the batch
_TEMPERATURES = 0.4, 0.9  # cool samples are fluent, and warm ones show what else is likely


def write(
    step: Step,
    state: Any,
    ocr_word_ids: Tensor,
    constraints: Constraints,
    config: DecodingConfig,
    keep: int = 1,
) -> Beams:
    """At least `keep` captions per image where there are so many: by consensus, or else by beam."""
    if config.beam_size > 1 or not config.consensus:
        return search(step, state, ocr_word_ids, constraints, max(config.beam_size, keep))
    draws = _even_draws(max(config.consensus, keep), constraints.max_steps, ocr_word_ids.device)
    images = torch.arange(len(ocr_word_ids), device=ocr_word_ids.device)
    indices, scores = [], []
    for rows in images.split(_ROWS_AT_ONCE // len(draws.temperatures)):
        word_ids = ocr_word_ids[rows]
        drawn = sample(step, select_rows(state, rows), word_ids, constraints, draws).indices
        words = constraints.word_ids(word_ids).gather(1, drawn.flatten(1)).view_as(drawn)
        is_repeat = (words[:, :, None] == words[:, None]).all(-1).tril(-1).any(-1)
        ranked = (
            agreement(words).masked_fill(is_repeat, -torch.inf).sort(descending=True, stable=True)
        )
        indices.append(drawn.take_along_dim(ranked.indices[:, :keep, None], 1))
        scores.append(ranked.values[:, :keep])
    return Beams(torch.cat(indices), torch.cat(scores))


def agreement(words: Tensor) -> Tensor:
    """Word ids (B, K, T), padded with </s> -> (B, K): as CIDEr against the image's others.

    Every n-gram weighs the same, which chooses as well and needs no corpus.
    """
    (size, count, steps), device = words.shape, words.device
    caption = torch.arange(size * count, device=device).view(size, count, 1)
    grams, total = (caption // count).expand_as(words), torch.zeros(size * count, device=device)
    for order in range(min(ORDERS, steps)):
        last = words[..., order:]  # n-grams are numbered apart for each image
        grams = (grams[..., : steps - order] << 32 | last).unique(return_inverse=True)[1]
        entries, times = (caption << 32 | grams)[last != END].unique(return_counts=True)
        owner, gram = entries >> 32, entries & 2**32 - 1
        if len(entries):
            weights = times / owner.bincount(times.double() ** 2).sqrt()[owner]
            total = total.index_add(
                0, owner, (weights * (gram.bincount(weights)[gram] - weights)).float()
            )
    lengths = (words != END).sum(-1)
    usual = lengths[:, count // 2 :].float().mean(1, keepdim=True)
    return total.view(size, count) / count * torch.exp(-((lengths - usual) ** 2) / (2 * SIGMA**2))


def _even_draws(samples: int, steps: int, device: torch.device) -> Draws:
    """The same for every image and every run, so that captions never change by chance."""
    shuffled = [
        [pow(1 + n + 101 * t, 65537, 2**31 - 1) for t in range(steps)] for n in range(samples)
    ]
    quantiles = (torch.tensor(shuffled).argsort(0) + 0.5) / samples
    return Draws(quantiles[None].to(device), torch.linspace(*_TEMPERATURES, samples, device=device))
