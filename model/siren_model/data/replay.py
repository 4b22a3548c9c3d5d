"""Walks the newest rows in order of time, as a running service would have met them.

Validation and `siren evaluate --replay` both use this, so they judge the same thing.
"""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data.edges import spans
from siren_model.data.feedback import Feedback, feedback
from siren_model.data.history import History
from siren_model.data.interactions import Interactions
from siren_model.data.kinds import Level
from siren_model.data.popularity import ACCOUNT_WEIGHTS, FULL_ACCOUNT, Popularity, present_of

SHARE = 0.1  # of the dated rows: the newest
LAG = 60.0  # seconds before a like reaches the counts
PAIR_ROWS = 32  # the newest rows of one user and item that are read to tell if a like has moved
RECENT_ROWS = 400  # whose accounts set the present


class Steps(NamedTuple):
    """Likes to add to a `Popularity`, in ascending order of `at`."""

    at: Floats  # when the service would have learnt of each
    items: Ints
    times: Floats
    weights: Floats


class Counter:
    """A `Popularity` that follows the walk. Times must be asked for in ascending order."""

    def __init__(self, popularity: Popularity, steps: Steps) -> None:
        self.popularity, self._steps, self._done = popularity, steps, 0

    def advance(self, time: float, present: float) -> Popularity:
        end = int(self._steps.at.searchsorted(time - LAG, side="right"))
        self.popularity.advance(present)
        if end > self._done:
            steps, due = self._steps, slice(self._done, end)
            self.popularity.add(steps.items[due], steps.times[due], steps.weights[due])
            self._done = end
        return self.popularity


class _Pairs(NamedTuple):
    """Of a user and an item."""

    numbers: Ints  # [rows]
    starts: Ints  # [pairs]: the first row
    first_contacts: Floats  # [pairs]: the earliest time


@dataclass
class Replay:
    data: Interactions
    held: Mask  # [rows]: the newest, which training does not see

    @cached_property
    def known(self) -> Interactions:
        return self.data.select(~self.held)

    @cached_property
    def successes(self) -> Ints:
        """Held rows that a list could have caused, by users with an earlier row, oldest first.

        That is a like of a new item, going further with an item, or buying it again. Looking
        at the same thing again is no success.
        """
        data, rows = self.data, self._held_rows
        before, after = self._edges_around
        levels = data.vocabulary.levels
        level, reached = levels[data.kinds[rows]], levels[before.kinds]
        goes_further = (level > reached) | (level == Level.STRONG)
        is_open = self.is_new(rows) | (goes_further & ~before.blocks)
        has_past = self._moments[rows] > self._growth[data.users[rows], 0]
        found: Ints = rows[data.liked[rows] & after.liked & is_open & has_past]
        return found

    def is_new(self, rows: Ints) -> Mask:
        """Whether each is the user's first contact with the item."""
        is_first: Mask = (
            self._moments[rows] == self._pairs.first_contacts[self._pairs.numbers[rows]]
        )
        return is_first

    def history_before(self, row: int) -> History:
        start, end = self.data.offsets[self.data.users[row] :][:2]
        earlier = np.flatnonzero(self._moments[start:end] < self._moments[row])
        return self.data.history_of(start + earlier)

    def present_at(self, time: float) -> float:
        """As the service would have taken it, from the accounts that were last active."""
        rows, moments = self._timeline
        end = int(moments.searchsorted(time - LAG, side="right"))
        recent = rows[max(end - RECENT_ROWS, 0) : end][::-1]
        users, newest = np.unique(self.data.users[recent], return_index=True)
        sizes = (self._growth[users] <= time - LAG).sum(axis=1)
        return present_of(self.data.times[recent[newest]], ACCOUNT_WEIGHTS[sizes])

    def live_counts(self) -> Counter:
        """The counts that the service keeps."""
        return Counter(deepcopy(self._first_counts), self._steps)

    def forget_pairs(self) -> None:
        """Frees the arrays behind `successes` and `is_new`, which are as long as the data."""
        self.live_counts()
        del self._pairs

    @cached_property
    def _first_counts(self) -> Popularity:
        """Of the full accounts. The others' likes are among the steps."""
        edges = self.known.edges
        is_full = np.diff(edges.offsets)[edges.users] >= FULL_ACCOUNT
        return Popularity.of(edges.select(is_full))

    @cached_property
    def _steps(self) -> Steps:
        data, edges, rows = self.data, self.known.edges, self._held_rows
        before, after = self._edges_around
        was_liked = before.liked & (self._place_in_pair > 0)
        small = edges.select(edges.liked & (np.diff(edges.offsets)[edges.users] < FULL_ACCOUNT))
        # When, whose, of what, dated when, and whether it is added or taken back.
        changes = [(np.full(len(small), -np.inf), small.users, small.items, small.times, 1)]
        for chosen, edge, sign in ((was_liked, before, -1), (after.liked, after, 1)):
            own = rows[chosen]
            changes.append(
                (data.times[own], data.users[own], data.items[own], edge.times[chosen], sign)
            )
        # An account's likes gain weight with each of its first few edges.
        parts = [
            (np.maximum(at, self._growth[users, size]), items, times, np.full(len(at), sign * gain))
            for at, users, items, times, sign in changes
            for size, gain in enumerate(np.diff(ACCOUNT_WEIGHTS))
        ]
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        order = columns[0].argsort(kind="stable")
        return Steps(*(column[order] for column in columns))

    @cached_property
    def _moments(self) -> Floats:
        """[rows]: the times, with undated rows before all others."""
        return np.nan_to_num(self.data.times, nan=-np.inf)

    @cached_property
    def _held_rows(self) -> Ints:
        rows = np.flatnonzero(self.held)
        return rows[self._moments[rows].argsort(kind="stable")]

    @cached_property
    def _timeline(self) -> tuple[Ints, Floats]:
        """The held rows and the few before them, oldest first, and their times."""
        count = min(len(self._held_rows) + RECENT_ROWS, len(self.data))
        rows = np.sort(self._moments.argpartition(-count)[-count:])
        rows = rows[self._moments[rows].argsort(kind="stable")]
        return rows, self._moments[rows]

    @cached_property
    def _pairs(self) -> _Pairs:
        numbers = self.data.edge_numbers()
        starts = np.flatnonzero(np.diff(numbers, prepend=-1))
        return _Pairs(numbers, starts, np.minimum.reduceat(self._moments, starts))

    @cached_property
    def _growth(self) -> Floats:
        """[users, FULL_ACCOUNT]: when each got their first edge, their second, and so on."""
        growth = np.full((len(self.data.user_ids), FULL_ACCOUNT), np.inf)
        users, contacts = self.data.users[self._pairs.starts], self._pairs.first_contacts.copy()
        starts = np.flatnonzero(np.diff(users, prepend=-1))
        for size in range(FULL_ACCOUNT):
            growth[users[starts], size] = np.minimum.reduceat(contacts, starts)
            earliest = np.flatnonzero(contacts == growth[users, size])
            contacts[earliest[np.diff(users[earliest], prepend=-1) != 0]] = np.inf
        return growth

    @cached_property
    def _pairs_by_time(self) -> tuple[Ints, Ints, Ints]:
        """The rows of the pairs with a held row, by pair and time.

        Then, for each held row, its place among those and the place where its pair starts.
        """
        held, pairs = self._held_rows, self._pairs.numbers
        rows = np.flatnonzero(np.isin(pairs, pairs[held], kind="table"))
        order = np.lexsort((self.held[rows], self._moments[rows], pairs[rows]))
        places = order.argsort()[rows.searchsorted(held)]
        return rows[order], places, pairs[rows].searchsorted(pairs[held])

    @cached_property
    def _place_in_pair(self) -> Ints:
        _, places, starts = self._pairs_by_time
        return places - starts

    @cached_property
    def _edges_around(self) -> tuple[Feedback, Feedback]:
        """[held rows]: the edge just before each, and just after. A first row stands for both."""
        data, (rows, places, starts) = self.data, self._pairs_by_time

        def edges_up_to(lasts: Ints) -> Feedback:
            owners, read = spans(np.maximum(starts, lasts + 1 - PAIR_ROWS), lasts + 1)
            own = rows[read]
            kinds, values, times = data.kinds[own], data.values[own], data.times[own]
            return feedback(owners, kinds, values, times, data.scale, data.vocabulary)

        return edges_up_to(np.maximum(places - 1, starts)), edges_up_to(places)
