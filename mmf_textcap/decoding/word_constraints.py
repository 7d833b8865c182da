"""What a model that copies words may not say next."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

from mmf_textcap.decoding.constraints import Constraints
from mmf_textcap.decoding.settings import DecodingSettings
from mmf_textcap.layers.packing import MASKED
from mmf_textcap.layers.pointer import written_words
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


@lru_cache(maxsize=8)
@torch.inference_mode(False)  # training reads them too
def _word_kinds(
    vocabulary: Vocabulary, common: tuple[str, ...], dangling: tuple[str, ...]
) -> _WordKinds:
    keys, style = [*map(vocabulary.key, vocabulary.words), OTHER_WORD], vocabulary.style

    def table(words: Iterable[str], *ids: int) -> Tensor:
        wanted = set(map(vocabulary.key, words))
        return torch.tensor([key in wanted or n in ids for n, key in enumerate(keys)])

    signs = [] if vocabulary.is_m4c else list(filter(is_sign, vocabulary.words))
    return _WordKinds(
        may_repeat=table([*common, *style.repeated_words], UNKNOWN),
        may_double=table(style.doubled_words),
        dangles=table(dangling, START) & ~table(style.final_words),
        is_sign=table(signs),
        full_stops=table(filter(ends_sentence, signs)).nonzero()[:, 0],
    )


class WordConstraints(Constraints):
    """Bans special words and an empty caption; on request also repeats, loops and loose ends.

    Outputs are V words and M copies, and the context is the OCR tokens' word ids (R, M).
    """

    def __init__(
        self,
        settings: DecodingSettings,
        vocabulary: Vocabulary,
        max_steps: int,
        writes_unknown: bool = False,
    ) -> None:
        super().__init__(vocabulary, max_steps)
        self.settings, self.vocabulary_size = settings, len(vocabulary)
        self.specials = [PAD, START] if writes_unknown else [PAD, START, UNKNOWN]
        self.bans_phrases = not vocabulary.style.repeats_phrases
        self.kinds = _word_kinds(
            vocabulary, tuple(settings.common_words), tuple(settings.dangling_words)
        )

    def apply(self, scores: Tensor, written: Tensor, context: Tensor) -> Tensor:
        settings, ocr_word_ids = self.settings, context
        size, copies = self.vocabulary_size, slice(self.vocabulary_size, None)
        words = F.pad(written_words(written, ocr_word_ids, size), (1, 0), value=START)
        kinds, entries = self.kinds.to(words.device), words.clamp(max=size)
        banned = torch.zeros_like(scores, dtype=torch.bool)
        may_repeat = kinds.may_repeat[entries]
        if settings.repetition_mask == "word":
            banned.scatter_(1, words.masked_fill(may_repeat, PAD), True)
        if settings.no_loops:
            banned.scatter_(1, (words * ~kinds.may_double[entries])[:, -1:], True)
            banned.scatter_(1, _echoes(words) * self.bans_phrases, True)
            banned[:, UNKNOWN] = False  # a draft has one for each word of a name
        banned[:, PAD] = True  # and with it the tokens that spell nothing, as "?" does
        banned[:, copies] = banned.gather(1, ocr_word_ids) | (scores[:, copies] < MASKED / 2)
        if settings.repetition_mask == "index":
            banned.scatter_(1, written.masked_fill(may_repeat[:, 1:], PAD), True)
        banned[:, self.specials] = True
        last_word = (~kinds.is_sign[entries]).cumsum(1).argmax(1, keepdim=True)
        dangles = kinds.dangles[entries.gather(1, last_word)]  # (R, 1)
        banned[:, kinds.full_stops] |= dangles
        banned[:, END] = dangles[:, 0] & ~banned[:, END + 1 :].all(1)
        allowed = scores.masked_fill(banned, -torch.inf)
        if settings.copy_unknown:
            _raise_best_copy(allowed[:, copies], scores[:, UNKNOWN, None])
        return allowed

    def log_p(self, scores: Tensor, written: Tensor, context: Tensor, width: int) -> Tensor:
        return self.choices(super().log_p(scores, written, context, width), context, width)

    def choices(self, log_p: Tensor, context: Tensor, width: int) -> Tensor:
        if width == 1 and not self.settings.sum_sources:
            return log_p
        beaten = _beaten_sources(log_p.detach(), context)
        summed = _summed_sources(log_p, context) if self.settings.sum_sources else log_p
        return summed.masked_fill(beaten, -torch.inf)  # so that beams differ in their words

    def words(self, indices: Tensor, context: Tensor) -> Tensor:
        return written_words(indices, context, self.vocabulary_size)


def _beaten_sources(log_p: Tensor, ocr_word_ids: Tensor) -> Tensor:
    """(R, V + M) bool: the outputs whose word has a likelier source, or an equal earlier one."""
    slots = ocr_word_ids.size(1)
    words, copies = log_p.split([log_p.size(1) - slots, slots], 1)
    are_twins = ocr_word_ids[:, :, None] == ocr_word_ids[:, None]  # (R, M, M)
    best_twin = torch.where(are_twins, copies[:, None], -torch.inf).argmax(-1)
    entry = torch.where(ocr_word_ids < words.size(1), ocr_word_ids, PAD)  # in the vocabulary
    wins = (best_twin == torch.arange(slots, device=log_p.device)) & (
        copies > words.gather(1, entry)
    )
    lost_entries = torch.zeros_like(words, dtype=torch.bool).scatter_(1, entry * wins, True)
    return torch.cat([lost_entries, ~wins], 1)


def _summed_sources(log_p: Tensor, ocr_word_ids: Tensor) -> Tensor:
    """(R, V + M): each allowed output has the probability of all that spell its word."""
    slots = ocr_word_ids.size(1)
    words, copies = log_p.exp().split([log_p.size(1) - slots, slots], 1)
    by_word = F.pad(words, (0, slots)).scatter_add(1, ocr_word_ids, copies)
    sums = torch.cat([by_word[:, :-slots], by_word.gather(1, ocr_word_ids)], 1)
    return sums.clamp(min=1e-30).log().masked_fill(log_p.isinf(), -torch.inf)


def _echoes(words: Tensor) -> Tensor:
    """Each word that would make three words in a row occur twice; else <pad>."""
    echoes = (words[:, :-2] == words[:, -2:-1]) & (words[:, 1:-1] == words[:, -1:])
    return words[:, 2:] * echoes


def _raise_best_copy(copy_scores: Tensor, unknown_score: Tensor) -> None:
    """Where the model expects a word that it cannot name, its best OCR token stands in."""
    best, slot = copy_scores.max(-1, keepdim=True)
    copy_scores.scatter_(1, slot, torch.where(best.isfinite(), best.maximum(unknown_score), best))
