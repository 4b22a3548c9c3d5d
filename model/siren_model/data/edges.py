"""The signed graph: every user's feedback, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data.history import History


@dataclass(frozen=True, kw_only=True)
class Edges:
    """One for each user and item, sorted by user and then item. `Feedback` explains the columns."""

    shape: tuple[int, int]  # users, items
    users: Ints
    items: Ints
    kinds: Ints
    liked: Mask
    aversions: Floats
    strengths: Floats
    times: Floats
    blocks: Mask

    @classmethod
    def of(cls, histories: Sequence[History], items: int = 2**31) -> Self:
        """The users are numbered in the order given."""
        counts = [len(history.items) for history in histories]
        columns = {
            name: np.concatenate([getattr(history, name) for history in histories])
            for name in ("items", "kinds", "liked", "aversions", "strengths", "times", "blocks")
        }
        users = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        return cls(shape=(len(counts), items), users=users, **columns)

    def __len__(self) -> int:
        return len(self.users)

    @cached_property
    def offsets(self) -> Ints:
        """[users + 1]: user `u` has the edges from `offsets[u]` up to `offsets[u + 1]`."""
        return np.searchsorted(self.users, np.arange(self.shape[0] + 1, dtype=np.int32))

    @cached_property
    def likes(self) -> Ints:
        """[items]: how many users like each."""
        return np.bincount(self.items[self.liked], minlength=self.shape[1])

    def select(self, rows: Mask | Ints | slice) -> Self:
        columns = ("users", "items", "kinds", "liked", "aversions", "strengths", "times", "blocks")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    def of_users(self, first: int, end: int) -> Self:
        """The users from `first` up to `end`, numbered from 0."""
        part = self.select(slice(self.offsets[first], self.offsets[end]))
        return replace(part, shape=(end - first, self.shape[1]), users=part.users - first)

    def newest_times(self) -> Floats:
        """[users]: NaN for one with no dated edge."""
        newest, has_edges = np.full(self.shape[0], np.nan), np.diff(self.offsets) > 0
        newest[has_edges] = np.fmax.reduceat(self.times, self.offsets[:-1][has_edges])
        return newest

    def rows_of(self, users: Ints) -> tuple[Ints, Ints]:
        return rows_of(self.offsets, users)

    def find(self, users: Ints, items: Ints) -> Ints:
        """The row of each pair's edge, or -1. The two are broadcast, and item -1 has none."""
        wanted = users.astype(np.int64) * self.shape[1] + items
        if not len(self):
            return np.full(wanted.shape, -1)
        rows = self._pairs.searchsorted(wanted).clip(max=len(self) - 1)
        found: Ints = np.where(
            (self._pairs[rows] == wanted) & (items >= 0) & (users >= 0), rows, -1
        )
        return found

    @cached_property
    def _pairs(self) -> Ints:
        pairs: Ints = self.users.astype(np.int64) * self.shape[1] + self.items
        return pairs


def rows_of(offsets: Ints, users: Ints) -> tuple[Ints, Ints]:
    """These users' rows, and before them each row's place in `users`: two of [their rows]."""
    return spans(offsets[users], offsets[users + 1])


def spans(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """The numbers in each range, end to end, and before them the range that each is from."""
    counts = ends - starts
    owners = np.repeat(np.arange(len(starts), dtype=np.int32), counts)
    return owners, np.arange(len(owners)) + np.repeat(starts - counts.cumsum() + counts, counts)
