"""Penn Treebank tokens, lower-cased and without punctuation, as pycocoevalcap scores them."""

import re

_ABBREVIATIONS = (
    "mr|mrs|ms|dr|drs|prof|sr|jr|st|ste|mt|ft|ave|blvd|rd|inc|co|corp|ltd|bros|dept|univ|assn|"
    "vs|etc|est|gen|gov|lt|col|sgt|capt|rev|sen|rep|sq|tel|"
    "jan|feb|mar|apr|jun|jul|aug|sep|sept|oct|nov|dec|mon|tue|tues|wed|thu|thurs|fri"
)
_CLITIC = r"'(?:s|m|d|re|ve|ll)(?![^\W\d])"
_PART = r"(?:[dol]'(?=[^\W_]{2}))?[^\W_]+"
# Of the patterns that match at a place the longest wins, as in the Java lexer.
_TOKENS = [
    re.compile(pattern)
    for pattern in (
        r"https?://[^\s\"<>|()]*[^\s\"<>|().!?{},-]",
        r"\w[^\s\"<>|()@]*@(?:[^\s\"<>|().]+\.)*[^\s\"<>|().,]+",
        r"@[a-z_]\w*|#[a-z]+|#+|\*+|_+",
        r"[a-z]*[a-mo-z](?=n't)|n't",
        _CLITIC,
        r"'n'|'n(?=\s|$)|'(?:em|till?|cause|[2-9]0s)\b|'\d\d(?=\s|$)",
        r"[^\W\d_]+[aeiouy]'[aeiou][^\W\d_]*",
        r"[^\W\d_][^\W_]*(?:[.!?][^\W\d_][^\W_]*)+",
        rf"(?:{_ABBREVIATIONS})\.|[a-z](?:\.[a-z])*\.|(?:no|fig|art)\.(?=\s?\d)",
        r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
        rf"{_PART}(?:[-_]{_PART})*",
        r"[^\W_][a-z0-9.,]*(?:-[a-z0-9]+)+",
        r"[a-z0-9]+(?:-[a-z]+){0,2}(?:/[a-z0-9]+(?:-[a-z]+){0,2}){1,2}",
        r"[?!]+|\S",
    )
]
_CAPITALS_JOINED = re.compile(r"[A-Z]+(?:[+&][A-Z]+)+|[A-HJ-XZ]'[^\W\d_]{2,}|[A-Z]+\$")
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2026", "''\"\"--;")
_RENAMED = {
    "(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-",
    "\u00a3": "#", "\u20ac": "$", "\u00a2": "cents",
    "cannot": "can not", "gonna": "gon na", "gotta": "got ta", "wanna": "wan na",
}  # fmt: skip
_PUNCTUATION = set("'\"`.?!,:;-")


def tokenize(caption: str) -> list[str]:
    tokens: list[str] = []
    for chunk, following in zip(chunks := caption.split(), [*chunks[1:], ""], strict=False):
        is_plain = chunk.isascii() and chunk.isalpha()
        for token in [chunk.lower()] if is_plain else _split(chunk.translate(_QUOTES), following):
            if token not in _PUNCTUATION:
                tokens += _RENAMED.get(token, token).split()
    return tokens


def _split(chunk: str, following: str) -> list[str]:
    lower = chunk.lower()
    context = f"{lower} {following[:1]}"
    tokens, start = [], 0
    while start < len(lower):
        matches = [pattern.match(context, start) for pattern in _TOKENS]
        matches.append(_CAPITALS_JOINED.match(chunk, start))
        end = max(match.end() for match in matches if match)
        if context.startswith("n't", end - 1) and end - 1 > start:
            end -= 1
        tokens.append(lower[start:end])
        start = end
    return tokens
