"""Generates a scene's five captions. Most are about its most prominent text."""

import random

from mmf_textcap.data.scenes.layout import Thing

_BY_KIND = {
    "bottle": ["{a_thing} of {text}", "a bottle of {text} that is {colour}"],
    "book": ["{a_thing} titled {text}", "the book {text} has {a_colour} cover"],
    "sign": ["{a_thing} for {text}", "{a_thing} on a pole reads {text}"],
    "box": ["{a_thing} of {text}", "a package of {text} in {colour}"],
    "shirt": ["{a_thing} with {text} on the front", "a {text} shirt in {colour}"],
}
_FOR_ANY = [
    "{a_thing} that says {text}",
    "{a_thing} with {text} written on it",
    "{text} is printed on {a_thing}",
    "{a_thing} labelled {text} stands near {other}",
    "{other} is beside {a_thing} that says {text}",
]


def write_captions(things: list[Thing], rng: random.Random) -> list[str]:
    main, *others = (thing for thing in things if thing.words)
    subjects = [main, main, main, others[0], others[-1]]
    captions: list[str] = []
    for subject in subjects:
        while (caption := _describe(subject, things, rng)) in captions:
            pass
        captions.append(caption)
    rng.shuffle(captions)
    return captions


def _describe(subject: Thing, things: list[Thing], rng: random.Random) -> str:
    other = rng.choice([thing for thing in things if thing is not subject])
    sentence = rng.choice(_BY_KIND[subject.kind] + _FOR_ANY).format(
        text=" ".join(subject.words).title(),
        colour=subject.colour,
        a_colour=_with_article(subject.colour),
        a_thing=_with_article(f"{subject.colour} {subject.kind}"),
        other=_with_article(f"{other.colour} {other.kind}"),
    )
    return f"{sentence[0].upper()}{sentence[1:]}."


def _with_article(phrase: str) -> str:
    return f"{'an' if phrase[0] in 'aeiou' else 'a'} {phrase}"
