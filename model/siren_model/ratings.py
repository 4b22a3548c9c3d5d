"""Ratings as arrays: the input of training, evaluation and the encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.scale import Scale


class History(NamedTuple):
    """One user's ratings of items that the model knows, in ascending order of item row."""

    items: Ints
    values: Floats
    times: Floats  # may be left empty for an encoder that does not weigh by age


@dataclass(frozen=True, kw_only=True)
class Ratings:
    """One row per user and item, sorted by user and then item.

    `users` and `items` index the id lists, and `item_ids` is sorted. The order depends on the
    ratings alone, so a file and the store give a seeded training the same input.
    """

    user_ids: Sequence[str]
    item_ids: Sequence[str]
    users: Ints  # [ratings] int32
    items: Ints  # [ratings] int32
    values: Floats  # [ratings] float64
    times: Floats  # [ratings] float64 seconds since 1970, NaN where undated
    scale: Scale

    @classmethod
    def from_codes(
        cls,
        *,
        user_ids: Sequence[str],
        item_ids: Sequence[str],
        users: Ints,
        items: Ints,
        values: Floats,
        times: Floats,
        scale: Scale,
    ) -> Self:
        """Rows and ids in any order. Of a repeated pair the newest wins, then the last."""
        user_ids, users = _sort_ids(user_ids, users)
        item_ids, items = _sort_ids(item_ids, items)
        pairs = users.astype(np.int64) * len(item_ids) + items
        order = np.argsort(pairs, kind="stable")
        last = np.diff(pairs[order], append=-1) != 0
        if not last.all():
            order = np.lexsort((np.nan_to_num(times, nan=-np.inf), pairs))[last]
        return cls(
            user_ids=user_ids,
            item_ids=item_ids,
            users=users[order],
            items=items[order],
            values=np.asarray(values, np.float64)[order],
            times=np.asarray(times, np.float64)[order],
            scale=scale,
        )

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def liked(self) -> Mask:
        return self.values > self.scale.like_above

    @cached_property
    def offsets(self) -> Ints:
        """[users + 1]: user `u` has the rows from `offsets[u]` up to `offsets[u + 1]`."""
        return np.searchsorted(self.users, np.arange(len(self.user_ids) + 1, dtype=np.int32))

    def history(self, user: int) -> History:
        rows = slice(self.offsets[user], self.offsets[user + 1])
        return History(self.items[rows], self.values[rows], self.times[rows])

    def select(self, rows: Mask) -> Self:
        """Those rows, under the same ids and codes."""
        return replace(
            self,
            users=self.users[rows],
            items=self.items[rows],
            values=self.values[rows],
            times=self.times[rows],
        )


def _sort_ids(ids: Sequence[str], codes: Ints) -> tuple[list[str], Ints]:
    """The ids in use, sorted, and the codes renumbered to match."""
    used = np.flatnonzero(np.bincount(codes, minlength=len(ids))).tolist()
    used.sort(key=ids.__getitem__)
    renumbered = np.zeros(len(ids), np.int32)
    renumbered[used] = np.arange(len(used))
    return [ids[code] for code in used], renumbered[codes]
