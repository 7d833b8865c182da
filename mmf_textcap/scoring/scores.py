"""BLEU-4, ROUGE-L and CIDEr-D of one caption per image, all multiplied by 100."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import or_
from statistics import fmean

from mmf_textcap.scoring.ptb import tokenize

ORDERS = range(1, 5)
ROUGE_BETA = 1.2
CIDER_SIGMA = 6.0
NGram = tuple[str, ...]
Weights = dict[NGram, float]


class Sentence:
    def __init__(self, text: str) -> None:
        self.words = words = tokenize(text)
        self.ngrams = [Counter(zip(*(words[i:] for i in range(n)), strict=False)) for n in ORDERS]


class Scorer:
    """Holds the references' statistics, so that each validation pays only for its captions."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self._references = [[Sentence(text) for text in image] for image in references]
        self._ceilings: list[list[Counter[NGram]]] = [
            [reduce(or_, counts) for counts in zip(*(r.ngrams for r in image), strict=True)]
            for image in self._references
        ]
        self._frequency = Counter(g for image in self._ceilings for order in image for g in order)
        self._weights = [[self._weigh(r) for r in image] for image in self._references]

    def bleu4(self, captions: Sequence[str]) -> float:
        matched, guessed = [0] * len(ORDERS), [0] * len(ORDERS)
        reference_length = 0
        for text, image, ceilings in zip(captions, self._references, self._ceilings, strict=True):
            caption = Sentence(text)
            lengths = sorted(len(reference.words) for reference in image)
            reference_length += min(lengths, key=lambda n: abs(n - len(caption.words)))
            for order, counts in enumerate(caption.ngrams):
                matched[order] += (counts & ceilings[order]).total()
                guessed[order] += counts.total()
        # The small terms are pycocoevalcap's.
        precision = math.prod(
            (m + 1e-15) / (g + 1e-9) for m, g in zip(matched, guessed, strict=True)
        )
        brevity = min(0, 1 - (reference_length + 1e-9) / (guessed[0] + 1e-15))
        return float(100 * precision ** (1 / len(ORDERS)) * math.exp(brevity))

    def rouge_l(self, captions: Sequence[str]) -> float:
        scores = []
        for text, image in zip(captions, self._references, strict=True):
            words = tokenize(text) or [""]
            references = [reference.words or [""] for reference in image]
            common = [_longest_common_subsequence(words, other) for other in references]
            precision = max(common) / len(words)
            recall = max(n / len(other) for n, other in zip(common, references, strict=True))
            weighted = recall + ROUGE_BETA**2 * precision
            scores.append((1 + ROUGE_BETA**2) * precision * recall / weighted if weighted else 0.0)
        return 100 * fmean(scores)

    def cider(self, captions: Sequence[str]) -> float:
        scores = []
        for text, image, weights in zip(captions, self._references, self._weights, strict=True):
            caption = Sentence(text)
            own = self._weigh(caption)
            similarities = []
            for reference, theirs in zip(image, weights, strict=True):
                gap = caption.ngrams[1].total() - reference.ngrams[1].total()
                overlap = fmean(map(_clipped_cosine, own, theirs))
                similarities.append(overlap * math.exp(-(gap**2) / (2 * CIDER_SIGMA**2)))
            scores.append(10 * fmean(similarities))
        return 100 * fmean(scores)

    def _weigh(self, sentence: Sentence) -> list[Weights]:
        """TF-IDF, for each order."""
        images = len(self._references)
        return [
            {g: n * math.log(images / max(1, self._frequency[g])) for g, n in counts.items()}
            for counts in sentence.ngrams
        ]


def _clipped_cosine(own: Weights, theirs: Weights) -> float:
    overlap = sum(min(own[g], theirs[g]) * theirs[g] for g in own if g in theirs)
    return overlap and overlap / (math.hypot(*own.values()) * math.hypot(*theirs.values()))


def _longest_common_subsequence(first: list[str], second: list[str]) -> int:
    row = [0] * (len(second) + 1)
    for word in first:
        above, row = row, [0]
        for column, other in enumerate(second):
            row.append(above[column] + 1 if word == other else max(above[column + 1], row[-1]))
    return row[-1]
