"""Scoring by characters, for the scripts whose words the PTB tokeniser cannot find."""

import unicodedata
from collections.abc import Sequence

import regex

from mmf_textcap.scoring.ptb import tokenize

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Tibetan}\p{Line_Break=Complex_Context}"
_UNSPACED_LETTER = regex.compile(f"[{_UNSPACED}]")
_SPACED_WORD = regex.compile(rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]+", regex.V1)
_LETTER = regex.compile(r"[[\p{L}\p{M}]--\p{Default_Ignorable_Code_Point}]", regex.V1)
_CHARACTER = regex.compile(r"(?![\s\p{P}\p{Cc}\p{Cf}])\X")
_TORN_SHARE = 0.05  # of the words; a few foreign names among English ones do not count


def characters(caption: str) -> list[str]:
    """Letters with their marks, digits and symbols, lower-cased and without punctuation."""
    return _CHARACTER.findall(unicodedata.normalize("NFC", caption.lower()))


def spaced(caption: str, by_character: bool) -> str:
    """Its tokens, with spaces between them."""
    return " ".join(characters(caption) if by_character else tokenize(caption))


def needs_characters(references: Sequence[Sequence[str]]) -> bool:
    """Whether these captions are mostly written without spaces, or the tokeniser tears their words.

    It drops the letters and marks that it does not know, such as Kannada's vowel signs.
    """
    text = " ".join(caption for image in references for caption in image)
    if text.isascii():
        return False
    words = _SPACED_WORD.findall(text)
    letters = filter(_LETTER.match, set(text.lower()))
    dropped = {letter for letter in letters if letter not in "".join(tokenize(f"a{letter}a"))}
    torn = sum(not dropped.isdisjoint(word) for word in words)
    return len(_UNSPACED_LETTER.findall(text)) > len(words) or torn > _TORN_SHARE * len(words)
