"""Groups OCR tokens into separate texts, and chooses what further captions are about."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from statistics import fmean

from mmf_textcap.models.anchor_vlm.quoting import STOP_WORDS, bare, bare_words
from mmf_textcap.structures import Box, OcrToken

Line = list[int]  # OCR indices, in reading order
LEAST_CONFIDENCE, LEAST_FOR_ANCHOR = 0.9, 0.95
MAX_WORDS, MAX_ANCHOR_WORDS = 30, 6


def legible_texts(ocr: Sequence[OcrToken]) -> list[Line]:
    """Each text's tokens, the most prominent text first. Doubtful words and small print go."""
    return [[index for line in block for index in line] for block in _blocks(ocr)]


def anchors(ocr: Sequence[OcrToken], said: Collection[str] = ()) -> list[Line]:
    """Phrases to write about. First comes the best of each text that nothing is `said` of."""

    def phrases(block: list[Line]) -> list[Line]:
        joined = [[*block[0]]]
        for line in block[1:]:
            if ocr[line[0]].box and len(joined[-1] + line) <= MAX_ANCHOR_WORDS:
                joined[-1] += line
            else:
                joined.append([*line])
        cut = (phrase[:MAX_ANCHOR_WORDS] for phrase in joined)
        telling = (phrase for phrase in cut if key_words(phrase, ocr))
        return sorted(telling, key=lambda phrase: -_prominence(phrase, ocr))

    def share_said(line: Line) -> float:
        return fmean(word in said for word in key_words(line, ocr))

    ranked = [
        (share_said(list(chain(*own))) > 0, share_said(phrase), place, number, phrase)
        for number, own in enumerate(map(phrases, _blocks(ocr)))
        for place, phrase in enumerate(own)
    ]
    return [phrase for *_, phrase in sorted(ranked)]


def key_words(line: Line, ocr: Sequence[OcrToken]) -> set[str]:
    """Those that are surely read, and that tell it from other texts."""
    sure = (ocr[index].text for index in line if _confidence(ocr[index]) >= LEAST_FOR_ANCHOR)
    return {word for text in sure for word in bare_words(text) if len(word) > 1} - STOP_WORDS


def spell(line: Line, ocr: Sequence[OcrToken]) -> str:
    return " ".join(ocr[index].text for index in line)


def _blocks(ocr: Sequence[OcrToken]) -> list[list[Line]]:
    """The lines of each text. Tokens without boxes are one text, with a line for each."""
    sure = [index for index, token in enumerate(ocr) if _confidence(token) >= LEAST_CONFIDENCE]
    boxes = {index: box for index in sure if (box := ocr[index].box)}
    if len(boxes) < len(sure):
        return [[[index] for index in sure[:MAX_WORDS]]]
    kept = _most_prominent(_lines(boxes), ocr)
    outlines = {line[0]: _around([boxes[index] for index in line]) for line in kept}
    blocks: list[list[Line]] = []
    for line in sorted(kept):
        above = (b for b in blocks if _is_under(outlines[b[-1][0]], outlines[line[0]]))
        if block := next(above, None):
            block.append(line)
        else:
            blocks.append([line])
    return sorted(blocks, key=lambda block: min(map(kept.index, block)))


def _lines(boxes: Mapping[int, Box]) -> list[Line]:
    lines: list[Line] = []
    for index, box in boxes.items():
        if lines and _is_beside(boxes[lines[-1][-1]], box):
            lines[-1].append(index)
        else:
            lines.append([index])
    return lines


def _most_prominent(lines: list[Line], ocr: Sequence[OcrToken]) -> list[Line]:
    """Up to MAX_WORDS in all, and a repeated line once."""
    kept, room, seen = [], MAX_WORDS, set()
    for line in sorted(lines, key=lambda line: -_prominence(line, ocr)):
        if room > 0 and (words := bare(spell(line, ocr))) not in seen:
            kept.append(line[:room])
            room -= len(line)
            seen.add(words)
    return kept


def _confidence(token: OcrToken) -> float:
    return 1.0 if token.confidence is None else token.confidence


def _prominence(line: Line, ocr: Sequence[OcrToken]) -> float:
    """The size of its letters, and less for a line of under four."""
    tokens = [ocr[index] for index in line]
    letters = sum(len(token.text) for token in tokens)
    area = sum((b[2] - b[0]) * (b[3] - b[1]) if (b := t.box) else 0 for t in tokens)
    return (max(area, 0) / max(letters, 1)) ** 0.5 * min(letters, 4) * min(map(_confidence, tokens))


def _around(boxes: Sequence[Box]) -> Box:
    left, top, right, bottom = zip(*boxes, strict=True)
    return min(left), min(top), max(right), max(bottom)


def _is_beside(last: Box, box: Box) -> bool:
    low, high = sorted((last[3] - last[1], box[3] - box[1]))
    shared = min(last[3], box[3]) - max(last[1], box[1])
    return shared > low / 2 and high < 2.5 * low and last[0] < box[0] < last[2] + 1.2 * low


def _is_under(upper: Box, lower: Box) -> bool:
    low, high = sorted((upper[3] - upper[1], lower[3] - lower[1]))
    overlaps = min(upper[2], lower[2]) > max(upper[0], lower[0])
    return overlaps and high < 2 * low and lower[1] - upper[3] < 0.8 * low
