"""How a data set's captions are written. Prepared data and weights store it with their words."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal, Self

from mmf_textcap.text import unicode_splitting

OTHER_WORD = "<unk>"  # in a style, any word outside the vocabulary: mostly a copied one
MAX_STEPS = 1000
_USUAL_STEPS = 30
_HABIT = 0.05  # the share of a word's captions from which its use counts as meant


@dataclass(frozen=True)
class Style:
    """The defaults are M4C-Captioner's. Decoding never bans what the training captions do."""

    splitting: Literal["m4c", "unicode"] = "m4c"
    steps: int = _USUAL_STEPS  # room for the longest caption and its end
    capitalised: bool = False  # captions begin with a capital
    full_stop: str = ""  # the sign that most captions end with
    repeated_words: list[str] = field(default_factory=list)  # twice in a caption
    doubled_words: list[str] = field(default_factory=list)  # twice in a row
    final_words: list[str] = field(default_factory=list)
    repeats_phrases: bool = False  # the same three words twice

    @classmethod
    def of(cls, captions: Sequence[Sequence[str]], known: Collection[str]) -> Self:
        """From captions that `unicode_splitting` has split, and the keys of their vocabulary."""
        keys = [list(map(unicode_splitting.key, words)) for words in captions]

        def counted(groups: Iterable[Iterable[str]]) -> Counter[str]:
            return Counter(
                word
                for group in groups
                for word in {w if w in known else OTHER_WORD for w in group}
            )

        def habits(groups: Iterable[Iterable[str]]) -> list[str]:
            return sorted(w for w, n in counted(groups).items() if n >= max(2, _HABIT * uses[w]))

        uses = counted(keys)
        spoken = ([w for w in words if not unicode_splitting.is_sign(w)] for words in keys)
        phrases = [list(zip(words, words[1:], words[2:], strict=False)) for words in keys]
        initials = Counter(words[0][0].islower() for words in captions if words)
        ((ending, times),) = Counter("".join(words[-1:]) for words in captions).most_common(1)
        has_full_stop = 2 * times > len(captions) and unicode_splitting.ends_sentence(ending)
        return cls(
            splitting="unicode",
            steps=max(_USUAL_STEPS, 1 + max(map(len, captions))),
            capitalised=initials[False] > initials[True],
            full_stop=ending if has_full_stop else "",
            repeated_words=habits((w for w, n in Counter(ws).items() if n > 1) for ws in keys),
            doubled_words=habits((a for a, b in pairwise(words) if a == b) for words in keys),
            final_words=habits(words[-1:] for words in spoken),
            repeats_phrases=sum(len(set(p)) < len(p) for p in phrases) > _HABIT * len(phrases),
        )

    def widened(self, other: Self) -> Self:
        """For weights that go on to learn captions of another style. They keep their splitting."""
        lists = ("repeated_words", "doubled_words", "final_words")
        return replace(
            other if other.splitting == self.splitting else self,
            steps=max(self.steps, other.steps),
            repeats_phrases=self.repeats_phrases or other.repeats_phrases,
            **{name: sorted({*getattr(self, name), *getattr(other, name)}) for name in lists},  # type: ignore[arg-type]
        )
