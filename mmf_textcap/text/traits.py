"""What can be told of an OCR token without knowing the word: its place, length and case."""

from collections import Counter
from collections.abc import Sequence

TRAITS = 7
TRAIT_VALUES = 10  # a larger number counts as the last


def traits(tokens: Sequence[str], words: Sequence[str]) -> list[tuple[int, ...]]:
    """TRAITS small numbers for each of an image's `tokens`, which are normalised as `words`."""
    times, count = Counter(words), len(tokens)
    return [
        (
            place if place < 4 else 1 + place.bit_length(),
            min(count - 1 - place, 2),
            count.bit_length(),
            min(times[word], 3),
            words.index(word) == place,
            len(word),
            _case(token),
        )
        for place, (token, word) in enumerate(zip(tokens, words, strict=True))
    ]


def _case(token: str) -> int:
    if token.isalpha():
        return 0 if token.isupper() else 1 if token.istitle() else 2 if token.islower() else 3
    return 4 if token.isdigit() else 5 if token.isalnum() else 6
