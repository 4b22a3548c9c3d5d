"""The kinds of event, and what each means. A kind's sign is fixed; its weight is learnt."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from typing import Self

import numpy as np

from siren_model.arrays import Floats, Ints
from siren_model.errors import InputError


class Level(IntEnum):
    """How much an event says for an item, or against it."""

    NEGATIVE = -2
    WEAKLY_NEGATIVE = -1
    NEITHER = 0
    WEAK = 1
    POSITIVE = 2
    STRONG = 3


RATING = 0  # the code of a row that is a rating, not an event
LEVELS = {
    "view": Level.WEAK,
    "click": Level.WEAK,
    "play": Level.WEAK,
    "bookmark": Level.POSITIVE,
    "cart": Level.POSITIVE,
    "share": Level.POSITIVE,
    "like": Level.POSITIVE,
    "purchase": Level.STRONG,
    "complete": Level.STRONG,
    "skip": Level.WEAKLY_NEGATIVE,
    "dislike": Level.NEGATIVE,
    "return": Level.NEGATIVE,
    "hide": Level.NEITHER,
}
ANY = "any"  # in a list option, every kind of event
MOST_ADDED = 50
_is_name = re.compile(r"[a-z][a-z0-9_-]{0,39}").fullmatch


@dataclass(frozen=True)
class Kinds:
    """Numbers the kinds: "rating" is 0, the built-in ones follow, and then the site's own."""

    added: tuple[tuple[str, str], ...] = ()  # a name, and the built-in kind that it starts from

    def __post_init__(self) -> None:
        if len(self.added) > MOST_ADDED:
            raise InputError(f"at most {MOST_ADDED} kinds of event can be added")
        taken = {"rating", ANY, *LEVELS}
        for name, base in self.added:
            if not _is_name(name):
                raise InputError(f"{name!r} cannot name an event: use a-z, digits, - and _")
            if name in taken:
                raise InputError(f"the event name {name!r} is taken")
            if base not in LEVELS:
                raise InputError(f"{name}={base}: {base!r} is not one of {', '.join(LEVELS)}")
            taken.add(name)

    @classmethod
    def parse(cls, text: str) -> Self:
        """From the form of SIREN_EVENTS: `follow=bookmark comment=like`."""
        pairs = (entry.partition("=") for entry in text.split())
        return cls(tuple((name, base) for name, _, base in pairs))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """By code."""
        return ("rating", *LEVELS, *(name for name, _ in self.added))

    @cached_property
    def bases(self) -> tuple[str, ...]:
        """By code: the built-in kind whose meaning each has."""
        return ("rating", *LEVELS, *(base for _, base in self.added))

    @cached_property
    def levels(self) -> Ints:
        """By code. A rating's own level depends on its value: see `feedback`."""
        return np.array([LEVELS.get(base, Level.NEITHER) for base in self.bases], np.int8)

    @cached_property
    def starting_weights(self) -> Floats:
        """By code: where training starts, before it learns each kind's weight."""
        weak, strong = self.levels == Level.WEAK, self.levels == Level.STRONG
        return np.select([weak, strong], [0.7, 1.4], 1.0).astype(np.float32)

    def code(self, name: str) -> int:
        if name not in self.names[1:]:
            raise InputError(f"{name!r} is not a kind of event: use {', '.join(self.names[1:])}")
        return self.names.index(name)

    def codes(self, names: Iterable[str]) -> Ints:
        names = list(names)
        known = {name: self.code(name) for name in set(names)}
        return np.array([known[name] for name in names], np.int8)

    def codes_in(self, other: Kinds) -> Ints:
        """By code: the code that `other` has for the kind, or else for its base."""
        return _translation(self, other)


@cache
def _translation(source: Kinds, target: Kinds) -> Ints:
    pairs = list(zip(target.names, target.bases, strict=True))
    own = zip(source.names, source.bases, strict=True)
    return np.array([pairs.index(p if p in pairs else (p[1], p[1])) for p in own], np.int8)


BUILT_IN = Kinds()
