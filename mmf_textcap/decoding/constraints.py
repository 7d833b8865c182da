"""What a caption may not say next."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from mmf_textcap.networks.packing import MASKED
from mmf_textcap.text.vocabulary import END, PAD, START, UNKNOWN, Vocabulary


@dataclass(frozen=True)
class DecodingConfig:
    """Values and meanings are in `configs/models/`."""

    repetition_mask: Literal["none", "word", "index"]
    common_words: list[str]
    copy_unknown: bool


class Constraints:
    """Bans special words, an empty caption and, as CNMT does, a second use of a word."""

    def __init__(self, config: DecodingConfig, vocabulary: Vocabulary) -> None:
        self.mode = config.repetition_mask
        self.copies_unknown = config.copy_unknown
        self.vocabulary_size = len(vocabulary)
        ids = vocabulary.ids
        self.common = torch.tensor(
            [ids[word] for word in config.common_words if word in ids], dtype=torch.long
        )

    def apply(self, scores: Tensor, written: Tensor, ocr_word_ids: Tensor) -> Tensor:
        """Scores (B, V + M), with -inf for what may not follow the indices `written` (B, t)."""
        banned = torch.zeros_like(scores, dtype=torch.bool)
        if self.mode != "none":
            own_ids = torch.arange(self.vocabulary_size, device=scores.device)
            word_ids = torch.cat([own_ids.expand(len(scores), -1), ocr_word_ids], 1)
            if self.mode == "word":
                banned = banned.scatter_(1, word_ids.gather(1, written), True).gather(1, word_ids)
            else:
                banned.scatter_(1, written, True)
            is_common = banned.new_zeros(scores.size(1))
            is_common[self.common] = True
            banned &= ~is_common[word_ids]
        banned[:, [PAD, START, UNKNOWN]] = True
        banned[:, self.vocabulary_size :] |= ocr_word_ids == PAD  # they spell nothing, as "?" does
        banned[:, END] = written.size(1) == 0
        allowed = scores.masked_fill(banned, -torch.inf)
        if self.copies_unknown:
            _raise_best_copy(allowed[:, self.vocabulary_size :], scores[:, UNKNOWN, None])
        return allowed


def _raise_best_copy(copy_scores: Tensor, unknown_score: Tensor) -> None:
    """Where the model expects a word that it cannot name, its best OCR token stands in."""
    best, slot = copy_scores.max(-1, keepdim=True)
    copy_scores.scatter_(1, slot, torch.where(best > MASKED / 2, best.maximum(unknown_score), best))
