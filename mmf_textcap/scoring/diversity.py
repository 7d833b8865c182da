"""How much an image's several captions differ, and how much of its text they cover."""

import re
from collections.abc import Sequence

import numpy as np

from mmf_textcap.scoring.ngrams import ORDERS, count_ngrams, pair
from mmf_textcap.scoring.references import References
from mmf_textcap.scoring.result import Score
from mmf_textcap.text.m4c_splitting import normalise_ocr

_WORDS = re.compile(r"\w+")


def distinct_ngrams(tokenised: Sequence[Sequence[str]], order: int) -> Score:
    """Div-n: an image's distinct n-grams over its number of words."""
    fractions = []
    for image in tokenised:
        captions = [caption.split() for caption in image]
        grams = {tuple(c[i : i + order]) for c in captions for i in range(len(c) - order + 1)}
        fractions.append(len(grams) / max(1, sum(map(len, captions))))
    return Score.mean(fractions)


def self_cider(tokenised: Sequence[Sequence[str]], references: References) -> Score:
    """SelfCIDEr (Wang and Chan, 2019): 0 for equal captions or a single one, 1 for unrelated."""
    counted = count_ngrams([text for image in tokenised for text in image], references.counted)
    sentences = np.concatenate([counts.sentence for counts in counted.orders])
    grams = np.concatenate([pair(c.gram, np.array(n)) for n, c in enumerate(counted.orders)])
    weights = np.concatenate(references.weigh(counted))

    firsts = np.cumsum([0, *map(len, tokenised)])
    by_sentence = np.argsort(sentences, kind="stable")
    by_image = np.split(by_sentence, np.searchsorted(sentences[by_sentence], firsts[1:-1]))
    fractions = []
    for image, first, entries in zip(tokenised, firsts[:-1], by_image, strict=True):
        distinct, columns = np.unique(grams[entries], return_inverse=True)
        vectors = np.zeros((len(image), len(distinct)))
        vectors[sentences[entries] - first, columns] = weights[entries]
        roots = np.sqrt(np.linalg.eigvalsh(vectors @ vectors.T / ORDERS).clip(0))
        is_defined = len(image) > 1 and roots[-1] > 0
        fractions.append(np.log(roots.sum() / roots[-1]) / np.log(len(image)) if is_defined else 0)
    return Score.mean(fractions)


def cover_ratio(captions: Sequence[Sequence[str]], ocr: Sequence[Sequence[str]]) -> Score:
    """The share of an image's distinct OCR tokens that a caption holds, for images with any."""
    fractions = []
    for texts, tokens in zip(captions, ocr, strict=True):
        written = "\n".join(map(_bare_words, texts))
        wanted = {words for words in map(_bare_words, tokens) if words.strip()}
        fractions.append(sum(w in written for w in wanted) / len(wanted) if wanted else np.nan)
    return Score.mean(fractions)


def _bare_words(text: str) -> str:
    """Without case and punctuation, and between spaces, so that only whole words match."""
    return f" {' '.join(_WORDS.findall(normalise_ocr(text).replace('.', '')))} "
