"""Draws a scene, and reads its words back with the mistakes of an OCR engine."""

import random
import string
from dataclasses import replace
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from mmf_textcap.data.scenes.layout import COLOURS, FLOOR, Thing
from mmf_textcap.structures import OcrToken

WIDTH, HEIGHT = 480, 320
# Outlines and the area for text, as fractions of a thing's box.
_OUTLINES: dict[str, list[tuple[float, float]]] = {
    "bottle": [(0.35, 0), (0.65, 0), (0.65, 0.2), (1, 0.38), (1, 1), (0, 1), (0, 0.38),
               (0.35, 0.2)],
    "book": [(0.08, 0), (1, 0), (1, 0.95), (0.92, 1), (0, 1), (0, 0.05)],
    "sign": [(0, 0), (1, 0), (1, 0.5), (0.55, 0.5), (0.55, 1), (0.45, 1), (0.45, 0.5), (0, 0.5)],
    "box": [(0.2, 0), (0.8, 0), (1, 0.22), (1, 1), (0, 1), (0, 0.22)],
    "shirt": [(0.25, 0), (0.5, 0.1), (0.75, 0), (1, 0.2), (0.88, 0.36), (0.88, 1), (0.12, 1),
              (0.12, 0.36), (0, 0.2)],
    "cone": [(0.5, 0), (1, 1), (0, 1)],
}  # fmt: skip
_TEXT_TOPS = {"bottle": 0.48, "book": 0.2, "sign": 0.05, "box": 0.26, "shirt": 0.3}
_LINE_HEIGHT = 0.075  # of the picture, on the most prominent thing
_SMALL_PRINT_PIXELS = 8


def draw_scene(things: list[Thing], rng: random.Random) -> tuple[Image.Image, list[OcrToken]]:
    """The picture, and every word in it with its true box."""
    wall = tuple(rng.randint(150, 200) for _ in range(3))
    picture = Image.new("RGB", (WIDTH, HEIGHT), wall)
    canvas = ImageDraw.Draw(picture)
    canvas.rectangle((0, (FLOOR - 0.04) * HEIGHT, WIDTH, HEIGHT), (140, 110, 80))
    words = []
    for rank, thing in enumerate(things):
        x1, y1, x2, y2 = (n * size for n, size in zip(thing.box, (WIDTH, HEIGHT) * 2, strict=True))
        fill = tuple(min(255, max(0, n + rng.randint(-12, 12))) for n in COLOURS[thing.colour])
        if thing.kind in _OUTLINES:
            outline = _OUTLINES[thing.kind]
            canvas.polygon([(x1 + x * (x2 - x1), y1 + y * (y2 - y1)) for x, y in outline], fill)
        else:
            canvas.ellipse((x1, y1, x2, y2), fill)

        style = rng.choice([str.upper, str.capitalize])
        line = _LINE_HEIGHT * HEIGHT * (0.7 if rank else 1)
        lines = [(style(word), line) for word in thing.words]
        if thing.small_print:
            lines.append((thing.small_print, _SMALL_PRINT_PIXELS))
        top = y1 + _TEXT_TOPS.get(thing.kind, 0) * (y2 - y1)
        ink = "black" if thing.colour in ("yellow", "orange", "white") else "white"
        for text, height in lines:
            fitting = 0.74 * (x2 - x1) / _font(10).getlength(text) * 10
            font = _font(max(5, int(min(0.9 * height, fitting))))
            place = ((x1 + x2) / 2, top + height / 2)
            canvas.text(place, text, ink, font, "mm")
            half = font.getlength(text) / 2
            box = ((place[0] - half) / WIDTH, top / HEIGHT, (place[0] + half) / WIDTH)
            words.append(OcrToken(text, (*box, (top + height) / HEIGHT)))
            top += height
    return picture, words


def read_noisily(words: list[OcrToken], rng: random.Random) -> list[OcrToken]:
    """In no set order: some words misread, some read twice, and at times text where none is."""
    tokens = []
    for word in words:
        assert word.box is not None
        x1, y1, x2, y2 = (edge + rng.gauss(0, 0.002) for edge in word.box)
        is_small = (y2 - y1) * HEIGHT < 1.5 * _SMALL_PRINT_PIXELS
        token = OcrToken(word.text, (x1, y1, x2, y2), rng.uniform(0.7, 1))
        tokens.append(
            _misread(token, rng) if rng.random() < (0.4 if is_small else 0.015) else token
        )
        if rng.random() < 0.05:  # a second detection, of the word's first half
            half = token.text[: len(token.text) // 2]
            tokens.append(_misread(OcrToken(half, (x1, y1, (x1 + x2) / 2, (y1 + y2) / 2)), rng))
    for _ in range(rng.choice([0, 0, 1, 2])):
        x, y = rng.uniform(0, 0.9), rng.uniform(0, 0.2)
        noise = "".join(rng.choices(string.ascii_letters, k=rng.randint(2, 3)))
        tokens.append(OcrToken(noise, (x, y, x + 0.05, y + 0.03), rng.uniform(0.05, 0.4)))
    rng.shuffle(tokens)
    return tokens


def _misread(token: OcrToken, rng: random.Random) -> OcrToken:
    at = rng.randrange(len(token.text))
    text = token.text[:at] + rng.choice("il10oec") + token.text[at + 1 :]
    return replace(token, text=text, confidence=rng.uniform(0.2, 0.7))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
