"""Splits text of any script into words that join to the same text again.

Words are joined with the spaces that are usual between them. Where a text departs from those, a
marker stands among its words: `a - b` gives a, <space>, -, <space>, b.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import regex

SPACE, NO_SPACE = MARKERS = "<space>", "<nospace>"
_LONGEST_TOKEN = 40  # pieces of an OCR token that is copied whole
# Scripts that are written without spaces, whose every character counts as a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Tibetan}\p{Line_Break=Complex_Context}\u30fc]"
_WIDE_SIGN = r"[\p{P}&&[\p{East_Asian_Width=F}\p{East_Asian_Width=W}]]"
_PIECE = regex.compile(
    rf"""(?: (?=[\w--{_UNSPACED}--\p{{Hangul}}]) \X | (?<=\d)[.,:](?=\d) )+  # café, 0,5, 10:30
       | (?: (?=\p{{Hangul}}) \X )+                  # Korean's endings cling to foreign names
       | \X""",
    regex.VERBOSE | regex.VERSION1,
)
_STARTS_UNSPACED = regex.compile(f"{_UNSPACED}|{_WIDE_SIGN}", regex.VERSION1).match
_ENDS_UNSPACED = regex.compile(rf"(?r)(?:{_UNSPACED}|{_WIDE_SIGN})\p{{M}}*", regex.VERSION1).match
_CLINGS_TO_LAST = regex.compile(r"[\p{Pe}\p{Pf}\p{Terminal_Punctuation}%…'/-]").fullmatch
_CLINGS_TO_NEXT = regex.compile(r"[\p{Ps}\p{Pi}¿¡$£#'\u2019/-]").fullmatch
_AROUND = r"[\s\p{Ps}\p{Pe}\p{Quotation_Mark}\p{Terminal_Punctuation}]"
_TOKEN_EDGES = regex.compile(rf"^(?:(?!\.\d){_AROUND})+|(?<!{_AROUND}){_AROUND}+$")
_ENCLOSES = regex.compile(r"[\p{Ps}\p{Pe}\p{Quotation_Mark}--['\u2019]]", regex.VERSION1).fullmatch
is_sign = regex.compile(rf"\p{{P}}|{SPACE}|{NO_SPACE}").fullmatch
ends_sentence = regex.compile(r"\p{Sentence_Terminal}").fullmatch


def key(word: str) -> str:
    """The same for all capitalisations of a word."""
    return word.replace("İ", "i").lower()


@lru_cache(maxsize=1 << 15)
def written(token: str) -> str:
    """An OCR token as a caption copies it: without the punctuation around it."""
    return _TOKEN_EDGES.sub("", " ".join(unicodedata.normalize("NFC", token).split()))


def split(caption: str, whole: Sequence[str] = ()) -> list[str]:
    """Pieces that spell one of the OCR tokens `whole` stay one word."""
    pieces = _with_whole_tokens(_pieces(caption), tuple(whole))
    found = [(piece, n > 0 and pieces[n - 1] == " ") for n, piece in enumerate(pieces)]
    found = [(piece, is_spaced) for piece, is_spaced in found if piece != " "]
    words = []
    for (word, is_spaced), usual in zip(found, _usual_spaces(w for w, _ in found), strict=True):
        words += [word] if is_spaced == usual else [SPACE if is_spaced else NO_SPACE, word]
    return words


def join(words: Sequence[str]) -> str:
    usual = _usual_spaces(word for word in words if word not in MARKERS)
    text = ""
    for before, word in zip(["", *words], words, strict=False):
        if word not in MARKERS:
            is_spaced = (next(usual) or before == SPACE) and before != NO_SPACE
            text += " " * is_spaced + word
    return text.lstrip(" ")


def left_open(words: Sequence[str]) -> int | None:
    """The place of a quotation mark or bracket that is never closed. One for inches is none."""
    places = [place for place, word in enumerate(words) if _ENCLOSES(word)]
    if len(places) % 2 == 0 or _CLINGS_TO_LAST(words[last := places[-1]]):
        return None
    return None if last and words[last - 1] == NO_SPACE else last


def _pieces(text: str) -> list[str]:
    """Words and signs, with " " for each run of white space."""
    chunks = unicodedata.normalize("NFC", text).split()
    return [piece for chunk in chunks for piece in (" ", *_chunk_pieces(chunk))][1:]


@lru_cache(maxsize=1 << 15)
def _chunk_pieces(chunk: str) -> list[str]:
    return _PIECE.findall(chunk)


def _with_whole_tokens(pieces: list[str], tokens: tuple[str, ...]) -> list[str]:
    runs, keys = _runs_by_first_piece(tokens), tuple(map(key, pieces))
    words, start = [], 0
    while start < len(pieces):
        fitting = (run for run in runs.get(keys[start], ()) if keys[start:][: len(run)] == run)
        end = start + max(map(len, fitting), default=1)
        words.append("".join(pieces[start:end]))
        start = end
    return words


@lru_cache(maxsize=1024)
def _runs_by_first_piece(tokens: tuple[str, ...]) -> dict[str, set[tuple[str, ...]]]:
    runs: dict[str, set[tuple[str, ...]]] = {}
    for token in set(tokens).difference(MARKERS):
        if 1 < len(run := tuple(map(key, _pieces(token)))) <= _LONGEST_TOKEN:
            runs.setdefault(run[0], set()).add(run)
    return runs


def _usual_spaces(words: Iterable[str]) -> Iterator[bool]:
    """Whether each word usually has a space before it. Straight quotes open and close in turn."""
    last_clings, is_quoting = True, False
    for word in words:
        to_last, to_next = (is_quoting, not is_quoting) if word == '"' else _clings(word)
        yield not (last_clings or to_last)
        last_clings, is_quoting = to_next, is_quoting != (word == '"')


@lru_cache(maxsize=1 << 15)
def _clings(word: str) -> tuple[bool, bool]:
    """To the word before it, and to the word after it."""
    return (
        bool(_CLINGS_TO_LAST(word) or _STARTS_UNSPACED(word)),
        bool(_CLINGS_TO_NEXT(word) or _ENDS_UNSPACED(word)),
    )
