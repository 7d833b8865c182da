"""What a caption may not say next."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from mmf_textcap.decoding.config import DecodingConfig
from mmf_textcap.networks.packing import MASKED
from mmf_textcap.networks.pointer import written_words
from mmf_textcap.structures import TensorGroup
from mmf_textcap.text.style import OTHER_WORD
from mmf_textcap.text.unicode_splitting import ends_sentence, is_sign
from mmf_textcap.text.vocabulary import END, PAD, START, UNKNOWN, Vocabulary


@dataclass(frozen=True)
class _WordKinds(TensorGroup):
    """Tables (V + 1,) bool by word id. The last entry stands for all words that are only copied."""

    may_repeat: Tensor
    may_double: Tensor
    dangles: Tensor
    is_sign: Tensor
    full_stops: Tensor  # the ids of what ends a sentence

    @classmethod
    def of(cls, config: DecodingConfig, vocabulary: Vocabulary) -> Self:
        keys, style = [*map(vocabulary.key, vocabulary.words), OTHER_WORD], vocabulary.style

        def table(words: Iterable[str], *ids: int) -> Tensor:
            wanted = set(map(vocabulary.key, words))
            return torch.tensor([key in wanted or n in ids for n, key in enumerate(keys)])

        signs = [] if vocabulary.is_m4c else list(filter(is_sign, vocabulary.words))
        return cls(
            may_repeat=table([*config.common_words, *style.repeated_words], UNKNOWN),
            may_double=table(style.doubled_words),
            dangles=table(config.dangling_words, START) & ~table(style.final_words),
            is_sign=table(signs),
            full_stops=table(filter(ends_sentence, signs)).nonzero()[:, 0],
        )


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
        self.bans_phrases = not vocabulary.style.repeats_phrases
        self.kinds = _WordKinds.of(config, vocabulary)

    def apply(self, scores: Tensor, written: Tensor, ocr_word_ids: Tensor) -> Tensor:
        """Scores (R, V + M), with -inf for what may not follow the indices `written` (R, t)."""
        size, copies = self.vocabulary_size, slice(self.vocabulary_size, None)
        words = F.pad(written_words(written, ocr_word_ids, size), (1, 0), value=START)
        kinds, entries = self.kinds.to(words.device), words.clamp(max=size)
        banned = torch.zeros_like(scores, dtype=torch.bool)
        may_repeat = kinds.may_repeat[entries]
        if self.mode == "word":
            banned.scatter_(1, words.masked_fill(may_repeat, PAD), True)
        if self.bans_loops:
            banned.scatter_(1, (words * ~kinds.may_double[entries])[:, -1:], True)
            banned.scatter_(1, _echoes(words) * self.bans_phrases, True)
            banned[:, UNKNOWN] = False  # a draft has one for each word of a name
        banned[:, PAD] = True  # and with it the tokens that spell nothing, as "?" does
        banned[:, copies] = banned.gather(1, ocr_word_ids) | (scores[:, copies] < MASKED / 2)
        if self.mode == "index":
            banned.scatter_(1, written.masked_fill(may_repeat[:, 1:], PAD), True)
        banned[:, self.specials] = True
        last_word = (~kinds.is_sign[entries]).cumsum(1).argmax(1, keepdim=True)
        dangles = kinds.dangles[entries.gather(1, last_word)]  # (R, 1)
        banned[:, kinds.full_stops] |= dangles
        banned[:, END] = dangles[:, 0] & ~banned[:, END + 1 :].all(1)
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


def _echoes(words: Tensor) -> Tensor:
    """Each word that would make three words in a row occur twice; else <pad>."""
    echoes = (words[:, :-2] == words[:, -2:-1]) & (words[:, 1:-1] == words[:, -1:])
    return words[:, 2:] * echoes


def _raise_best_copy(copy_scores: Tensor, unknown_score: Tensor) -> None:
    """Where the model expects a word that it cannot name, its best OCR token stands in."""
    best, slot = copy_scores.max(-1, keepdim=True)
    copy_scores.scatter_(1, slot, torch.where(best.isfinite(), best.maximum(unknown_score), best))
