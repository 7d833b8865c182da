"""One self-contained page: each photo with its boxes and captions. It has no script."""

import base64
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path

from PIL import Image

from mmf_textcap.captioner import Captioned
from mmf_textcap.errors import InputError
from mmf_textcap.files import scratch_beside
from mmf_textcap.structures import Caption, OcrToken

_PICTURE_SIDE = 1000
_COLOURS = 6  # as many as style.css has
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Captions</title>
<style>{style}</style>
<main>
<h1>Captions</h1>
<p>An underlined word was copied from the photo, and leads to its box. A caption's anchor has a solid
box with the caption's number, and the rest of its graph has dashed boxes of the same colour.</p>
"""  # noqa: E501


@contextmanager
def report(path: Path) -> Iterator[Callable[[Captioned | str], None]]:
    """Yields a function that adds a photo, or the message of one that failed.

    It replaces only a page of ours, and only if a photo was captioned.
    """
    _check_replaceable(path)
    photos = 0
    with scratch_beside(path) as scratch:
        with (whole := scratch / path.name).open("w", encoding="utf-8", errors="replace") as page:
            page.write(_HEAD.format(style=Path(__file__).with_name("style.css").read_text()))

            def add(result: Captioned | str) -> None:
                nonlocal photos
                if isinstance(result, str):
                    page.write(f'<p class="failure">{escape(result)}</p>\n')
                else:
                    photos += 1
                    page.write(_section(f"p{photos}", result))

            yield add
            page.write("</main>\n</html>\n")
        if photos:
            whole.replace(path)


def _check_replaceable(path: Path) -> None:
    opening = _HEAD.partition("{style}")[0]
    if path.exists():
        with path.open(encoding="utf-8", errors="replace") as page:
            if page.read(len(opening)) != opening:
                raise InputError(
                    f"--html would replace {path}, which is no page of captions. Give another name."
                )


def _section(key: str, result: Captioned) -> str:
    assert result.picture
    boxes = "".join(
        _box(key, slot, token, result.captions) for slot, token in enumerate(result.ocr)
    )
    captions = "".join(_caption(key, n, c, result.ocr) for n, c in enumerate(result.captions))
    alt, source = escape(result.captions[0].text), _data_address(result.picture)
    linked = {
        slot
        for c in result.captions
        for slot in [*(c.graph or []), *(w.ocr_index for w in c.words)]
    }
    lights = "".join(  # a link lights its box as soon as it is reached
        f'section:has([href="#{key}-{slot}"]:is(:hover,:focus)) #{key}-{slot}{{--lit:solid}}'
        for slot in sorted(slot for slot in linked if slot is not None)
    )
    return f"""<style>{lights}</style>
<section aria-labelledby="{key}">
<h2 id="{key}">{escape(result.image)}</h2>
<div class="photo"><img alt="{alt}" src="{source}">
<ul aria-label="Words in the photo">{boxes}</ul></div>
<ol class="captions" aria-label="Captions">{captions}</ol>
</section>
"""


def _box(key: str, slot: int, token: OcrToken, captions: list[Caption]) -> str:
    x1, y1, x2, y2 = (100 * min(max(edge, 0), 1) for edge in token.box or (0, 0, 0, 0))
    uses = {
        "anchor": lambda c: c.anchor == slot,
        "graph": lambda c: slot in (c.graph or []),
        "copied": lambda c: any(word.ocr_index == slot for word in c.words),
    }
    found = ((use, n) for use, holds in uses.items() for n, c in enumerate(captions) if holds(c))
    use, number = next(found, ("", 0))
    label = token.text + ("" if token.confidence is None else f", {token.confidence:.0%} sure")
    badge = f'<b><span class="unseen">, anchor of caption </span>{number + 1}</b>'
    return (
        f'<li id="{key}-{slot}" tabindex="-1" class="{use and f"{use} c{number % _COLOURS}"}" '
        f'style="left:{x1:.2f}%;top:{y1:.2f}%;width:{x2 - x1:.2f}%;height:{y2 - y1:.2f}%">'
        f'<span class="label">{escape(label)}</span>{badge * (use == "anchor")}</li>'
    )


def _caption(key: str, number: int, caption: Caption, ocr: list[OcrToken]) -> str:
    def link(text: str, slot: int) -> str:
        return f'<a href="#{key}-{slot}">{escape(text)}</a>'

    rest, text = caption.text, ""
    for word in caption.words:  # the spacing is the caption's own
        before, found, after = rest.partition(word.text)
        if found:
            shown = escape(found) if word.ocr_index is None else link(found, word.ocr_index)
            text, rest = text + escape(before) + shown, after
    facts = {
        "Anchor": "" if caption.anchor is None else link(ocr[caption.anchor].text, caption.anchor),
        "Graph": ", ".join(link(ocr[slot].text, slot) for slot in caption.graph or []),
        "Draft": escape(caption.draft or ""),
    }
    details = "".join(f"<dt>{name}</dt><dd>{fact}</dd>" for name, fact in facts.items() if fact)
    return f'<li class="c{number % _COLOURS}"><p>{text}{escape(rest)}</p><dl>{details}</dl></li>'


def _data_address(picture: Image.Image) -> str:
    small, encoded = picture.copy(), io.BytesIO()
    small.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    small.info.clear()  # a page to pass on should not say where the photo was taken
    small.save(encoded, "JPEG", quality=82)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
