"""One user's ratings and events, ready for a list to be made from them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data.feedback import feedback
from siren_model.data.kinds import ANY, BUILT_IN, RATING, Kinds
from siren_model.data.scale import Scale


class EventTotals(NamedTuple):
    """Rows in ascending order of item. One row may stand for many events of its item and kind."""

    items: Ints
    kinds: Ints
    occurrences: Ints  # how many events
    counts: Floats  # the sum of their quantities or plays
    times: Floats  # of the newest


NO_EVENTS = EventTotals(*np.empty((3, 0), np.int32), *np.empty((2, 0)))


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
class History:
    """The first seven are the user's edges, in ascending order of item: see `Feedback`."""

    items: Ints  # positions, as `Positions` gives them
    kinds: Ints
    liked: Mask
    aversions: Floats
    strengths: Floats
    times: Floats
    blocks: Mask
    blocked: Ints  # positions that are never listed: rated, disliked, returned or hidden
    events: EventTotals
    vocabulary: Kinds

    @classmethod
    def of(
        cls,
        items: Ints,
        values: Floats,
        times: Floats,
        scale: Scale,
        kinds: Ints | None = None,
        occurrences: Ints | None = None,
        vocabulary: Kinds = BUILT_IN,
    ) -> Self:
        """From rows in any order, with one rating of an item at most.

        `values` are ratings, or counts for events. `times` are seconds since 1970, or NaN.
        Without `kinds`, every row is a rating. Without `occurrences`, a row is one event.
        """
        order = items.argsort(kind="stable")
        items, values, times = items[order].astype(np.int32), values[order], times[order]
        kinds = np.full(len(items), RATING, np.int8) if kinds is None else kinds[order]
        events = NO_EVENTS
        if len(rows := np.flatnonzero(kinds != RATING)):
            repeats = (
                np.ones(len(rows), np.int32) if occurrences is None else occurrences[order][rows]
            )
            events = EventTotals(items[rows], kinds[rows], repeats, values[rows], times[rows])
        edges = feedback(items, kinds, values, times, scale, vocabulary)
        items = items[edges.rows]
        return cls(
            items,
            edges.kinds,
            edges.liked,
            edges.aversions.astype(np.float32),
            edges.strengths.astype(np.float32),
            edges.times,
            edges.blocks,
            items if edges.blocks.all() else items[edges.blocks],
            events,
            vocabulary,
        )

    @property
    def nbytes(self) -> int:
        """About how much memory it takes, with the query that a scorer keeps for it."""
        return 26 * len(self.items) + 37 * len(self.events.items) + 3_000

    def with_event(self, names: Iterable[str]) -> Ints:
        """The positions of the items with an event of one of these kinds, which may be "any"."""
        names = set(names)
        codes = self.vocabulary.codes(names - {ANY})
        items, kinds = self.events.items, self.events.kinds
        return items if ANY in names else items[np.isin(kinds, codes)]


NO_HISTORY = History.of(np.empty(0, np.int32), np.empty(0), np.empty(0), Scale(0, 1, 0.5))
