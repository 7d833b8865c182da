"""How well Anchor-Captioner's first anchor and graph agree with the captions' own."""

from collections.abc import Collection, Sequence

from mmf_textcap.scoring.result import Score


def anchor_accuracy(predicted: Sequence[int | None], true: Sequence[int | None]) -> Score:
    """As in the authors' code, no anchor counts as the first token."""
    return Score.mean([float((a or 0) == (b or 0)) for a, b in zip(predicted, true, strict=True)])


def graph_f1(predicted: Sequence[Collection[int]], true: Sequence[Collection[int]]) -> Score:
    """Over the OCR tokens of all images together."""
    pairs = list(zip(map(set, predicted), map(set, true), strict=True))
    return Score.ratio([2 * len(a & b) for a, b in pairs], [len(a) + len(b) for a, b in pairs])
