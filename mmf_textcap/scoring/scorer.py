"""Scores captions against one set of references, by the metrics' names."""

from collections.abc import Collection, Sequence

from mmf_textcap.errors import InputError, check_name
from mmf_textcap.scoring import diversity
from mmf_textcap.scoring.bleu import bleu
from mmf_textcap.scoring.characters import spaced
from mmf_textcap.scoring.cider import cider
from mmf_textcap.scoring.java import java_score
from mmf_textcap.scoring.ngrams import count_ngrams
from mmf_textcap.scoring.references import References
from mmf_textcap.scoring.result import Score
from mmf_textcap.scoring.rouge import rouge_l
from mmf_textcap.scoring.titles import ACCURACY, DIVERSITY, JAVA, JAVA_SECONDS, TITLES


class Scorer:
    """Holds the references' statistics, so that each call pays only for its captions."""

    def __init__(
        self,
        references: Sequence[Sequence[str]],
        ocr: Sequence[Sequence[str]] = (),
        tokenised: bool = False,
        by_character: bool = False,
    ) -> None:
        """Each image's reference captions and, for `cover_ratio`, its OCR tokens.

        References that are `tokenised` are used as they are, unless scoring is `by_character`.
        """
        if not references or not all(image and not isinstance(image, str) for image in references):
            raise InputError("Give a list of one or more reference captions for each image.")
        self._by_character = by_character
        as_given = tokenised and not by_character
        self._tokenised = references if as_given else list(map(self._spaced, references))
        self._references = References(self._tokenised)
        self._ocr = ocr or [[]] * len(references)

    def score(
        self,
        captions: Sequence[str | Sequence[str]],
        metrics: Collection[str] = tuple(ACCURACY),
        java_seconds: float = JAVA_SECONDS,
    ) -> dict[str, Score]:
        """Each image has a caption, or several with the best first. Only diversity reads all."""
        for name in metrics:
            check_name("metric", name, TITLES)
        images = [[image] if isinstance(image, str) else image for image in captions]
        if len(images) != len(self._tokenised) or not all(images):
            raise InputError(f"Give a caption for each of the {len(self._tokenised):,} images.")
        best, references = self._spaced([image[0] for image in images]), self._references

        scores = {}
        if (ACCURACY.keys() - {"rouge_l"}).intersection(metrics):
            counted = count_ngrams(best, references.counted)
            shared = references.share(counted)
            scores = {f"bleu{n}": s for n, s in enumerate(bleu(counted, references, shared), 1)}
            scores["cider"] = cider(counted, references, shared)
        if "rouge_l" in metrics:
            scores["rouge_l"] = rouge_l(best, self._tokenised, references)
        for name in JAVA.keys() & metrics:
            scores[name] = java_score(name, best, self._tokenised, java_seconds)
        if DIVERSITY.keys() & metrics:
            tokenised = list(map(self._spaced, images))
            for order in (1, 2):
                if f"div{order}" in metrics:
                    scores[f"div{order}"] = diversity.distinct_ngrams(tokenised, order)
            if "self_cider" in metrics:
                scores["self_cider"] = diversity.self_cider(tokenised, references)
            if "cover_ratio" in metrics:
                written, ocr = images, self._ocr
                if self._by_character:  # a word is then any run of characters
                    written, ocr = [*tokenised], list(map(self._spaced, ocr))
                scores["cover_ratio"] = diversity.cover_ratio(written, ocr)
        return {name: scores[name] for name in metrics}

    def _spaced(self, captions: Sequence[str]) -> list[str]:
        return [spaced(caption, self._by_character) for caption in captions]
