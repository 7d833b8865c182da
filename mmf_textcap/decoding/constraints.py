"""What a caption may not say next."""

import torch
from torch import Tensor
from torch.nn import functional as F

from mmf_textcap.decoding.config import DecodingConfig
from mmf_textcap.networks.packing import MASKED
from mmf_textcap.networks.pointer import written_words
from mmf_textcap.text.vocabulary import END, PAD, START, UNKNOWN, Vocabulary


class Constraints:
    """Bans special words and an empty caption; on request also repeats, loops and loose ends."""

    def __init__(
        self,
        config: DecodingConfig,
        vocabulary: Vocabulary,
        max_steps: int,
        writes_unknown: bool = False,
    ) -> None:
        self.mode = config.repetition_mask
        self.copies_unknown = config.copy_unknown
        self.bans_loops, self.sums_sources = config.no_loops, config.sum_sources
        self.max_steps = max_steps
        self.vocabulary_size = len(vocabulary)
        self.specials = [PAD, START] if writes_unknown else [PAD, START, UNKNOWN]
        common, dangling = (
            [vocabulary.ids[word] for word in words if word in vocabulary.ids]
            for words in (config.common_words, config.dangling_words)
        )
        self.common, self.dangling = (
            torch.tensor([UNKNOWN, *common]),
            torch.tensor([START, *dangling]),
        )

    def apply(self, scores: Tensor, written: Tensor, ocr_word_ids: Tensor) -> Tensor:
        """Scores (R, V + M), with -inf for what may not follow the indices `written` (R, t)."""
        size, copies = self.vocabulary_size, slice(self.vocabulary_size, None)
        words = F.pad(written_words(written, ocr_word_ids, size), (1, 0), value=START)
        banned = torch.zeros_like(scores, dtype=torch.bool)
        may_repeat = torch.isin(words, self.common.to(words.device))
        if self.mode == "word":
            banned.scatter_(1, words.masked_fill(may_repeat, PAD), True)
        if self.bans_loops:
            banned.scatter_(1, _looping(words), True)
            banned[:, UNKNOWN] = False  # a draft has one for each word of a name
        banned[:, PAD] = True  # and with it the tokens that spell nothing, as "?" does
        banned[:, copies] = banned.gather(1, ocr_word_ids) | (scores[:, copies] < MASKED / 2)
        if self.mode == "index":
            banned.scatter_(1, written.masked_fill(may_repeat[:, 1:], PAD), True)
        banned[:, self.specials] = True
        dangles = torch.isin(words[:, -1], self.dangling.to(words.device))
        banned[:, END] = dangles & ~banned[:, END + 1 :].all(1)
        allowed = scores.masked_fill(banned, -torch.inf)
        if self.copies_unknown:
            _raise_best_copy(allowed[:, copies], scores[:, UNKNOWN, None])
        return allowed

    def best_sources(self, log_p: Tensor, ocr_word_ids: Tensor) -> Tensor:
        """(R, V + M), with -inf for all but each word's best source, so that beams differ.

        With `sum_sources`, that source has the probability of all of them.
        """
        size, slots = self.vocabulary_size, ocr_word_ids.size(1)
        words, copies = log_p.detach().split([size, slots], 1)
        best = (
            log_p.detach().scatter_reduce(1, ocr_word_ids, copies, "amax").gather(1, ocr_word_ids)
        )
        entry = torch.where(ocr_word_ids < size, ocr_word_ids, PAD)
        wins = (copies == best) & (copies > words.gather(1, entry))
        numbers = torch.arange(slots, device=log_p.device).to(log_p.dtype).expand_as(copies)
        first = torch.full_like(log_p, slots).scatter_reduce_(
            1, ocr_word_ids * wins, numbers, "amin"
        )
        wins &= first.gather(1, ocr_word_ids) == numbers  # of equals
        if self.sums_sources:
            log_p = self._summed(log_p, ocr_word_ids)
        words, copies = log_p.split([size, slots], 1)
        words = words.scatter(1, entry * wins, -torch.inf)
        return torch.cat([words, copies.masked_fill(~wins, -torch.inf)], 1)

    def _summed(self, log_p: Tensor, ocr_word_ids: Tensor) -> Tensor:
        words, copies = log_p.exp().split([self.vocabulary_size, ocr_word_ids.size(1)], 1)
        sums = F.pad(words, (0, copies.size(1))).scatter_add(1, ocr_word_ids, copies)
        sums = torch.cat([sums[:, : words.size(1)], sums.gather(1, ocr_word_ids)], 1)
        return sums.clamp(min=1e-30).log().masked_fill(log_p.isinf(), -torch.inf)

    def word_ids(self, ocr_word_ids: Tensor) -> Tensor:
        """(R, V + M): for each output, the lowest one that spells the same word."""
        own = torch.arange(self.vocabulary_size, device=ocr_word_ids.device)
        return torch.cat([own.expand(len(ocr_word_ids), -1), ocr_word_ids], 1)


def _looping(words: Tensor) -> Tensor:
    """The last word, and each that would make three words in a row occur twice; else <pad>."""
    echoes = (words[:, :-2] == words[:, -2:-1]) & (words[:, 1:-1] == words[:, -1:])
    return torch.cat([words[:, -1:], words[:, 2:] * echoes], 1)


def _raise_best_copy(copy_scores: Tensor, unknown_score: Tensor) -> None:
    """Where the model expects a word that it cannot name, its best OCR token stands in."""
    best, slot = copy_scores.max(-1, keepdim=True)
    copy_scores.scatter_(1, slot, torch.where(best.isfinite(), best.maximum(unknown_score), best))
