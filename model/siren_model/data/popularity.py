"""Each item's likes, decayed at several half-lives, and kept current one like at a time.

A like is a liked edge: one for a user and an item, however many events are behind it. Age is
measured from the data's own present, never from the clock, so old data still has a trend.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from siren_model.arrays import Floats, Ints
from siren_model.data.edges import Edges

DAY = 86_400.0
HALF_LIVES = DAY * np.array([0.125, 1, 7, 30, 180])
NEGLIGIBLE_AFTER = 50  # half-lives
EDGES_PER_STEP = 50_000  # whose arrays then stay in the processor's cache
ALL_TIME = len(HALF_LIVES)  # the row of `Popularity.counts` that does not decay
# By an account's number of edges. Accounts are free, so one that has done little counts little.
ACCOUNT_WEIGHTS = np.array([0, 0.01, 0.2, 0.6, 1])
FULL_ACCOUNT = len(ACCOUNT_WEIGHTS) - 1  # edges
ACCOUNTS_AHEAD = 10  # full accounts that must have acted at some time for it to be the present


def account_weights(edge_counts: Ints) -> Floats:
    return ACCOUNT_WEIGHTS[np.minimum(edge_counts, FULL_ACCOUNT)]


def present_of(last_times: Floats, weights: Floats) -> float:
    """The newest time that several accounts have reached, so that a stray date moves nothing.

    Takes each account's newest time and weight. 0 if none is dated.
    """
    dated = np.flatnonzero(np.isfinite(last_times))
    if not len(dated):
        return 0.0
    newest_first = dated[np.argsort(-last_times[dated], kind="stable")]
    reached = weights[newest_first].cumsum()
    enough = min(ACCOUNTS_AHEAD, float(reached[-1]) / 4)
    return float(last_times[newest_first[reached.searchsorted(enough)]])


def present_in(edges: Edges) -> float:
    return present_of(edges.newest_times(), account_weights(np.diff(edges.offsets)))


@dataclass
class Popularity:
    counts: Floats = field(default_factory=lambda: np.zeros((ALL_TIME + 1, 0)))  # [6, positions]
    present: float = 0.0
    # Likes newer than the present, which count in full until it reaches them: [3, likes] of
    # position, time and weight.
    ahead: Floats = field(default_factory=lambda: np.empty((3, 0)))

    @classmethod
    def of(cls, edges: Edges) -> Self:
        popularity = cls(present=present_in(edges))
        popularity.resize(edges.shape[1])
        weights = account_weights(np.diff(edges.offsets))
        for start in range(0, len(edges), EDGES_PER_STEP):
            likes = start + np.flatnonzero(edges.liked[start : start + EDGES_PER_STEP])
            popularity.add(edges.items[likes], edges.times[likes], weights[edges.users[likes]])
        return popularity

    def resize(self, positions: int) -> None:
        """Make room for that many items."""
        if positions > self.counts.shape[1]:
            self.counts = np.pad(self.counts, [(0, 0), (0, positions - self.counts.shape[1])])

    def add(self, positions: Ints, times: Floats, weights: Floats) -> None:
        """Count likes. To take one back, add it with the same time and the opposite weight."""
        self.resize(int(positions.max(initial=-1)) + 1)
        # An undated like is as old as can be.
        ages = np.nan_to_num(self.present - times, nan=np.inf).clip(0)
        for counts, half_life in zip(self.counts, HALF_LIVES, strict=False):
            recent = np.flatnonzero(ages < NEGLIGIBLE_AFTER * half_life)
            np.add.at(
                counts, positions[recent], weights[recent] * np.exp2(ages[recent] / -half_life)
            )
        np.add.at(self.counts[ALL_TIME], positions, weights)
        if (later := times > self.present).any():
            added = [positions[later], times[later], weights[later]]
            self.ahead = np.hstack([self.ahead, added])

    def advance(self, present: float) -> None:
        """Move the present forward. An earlier time changes nothing."""
        if present <= self.present:
            return
        positions, times, weights = self.ahead
        np.subtract.at(self.counts, (slice(None), positions.astype(np.int64)), weights)
        self.counts[:ALL_TIME] *= np.exp2((self.present - present) / HALF_LIVES)[:, None]
        self.present, self.ahead = present, np.empty((3, 0))
        self.add(positions.astype(np.int64), times, weights)
