"""Ratings and events as arrays: the input of training and evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data.edges import Edges
from siren_model.data.feedback import feedback
from siren_model.data.history import History
from siren_model.data.kinds import BUILT_IN, RATING, Kinds
from siren_model.data.scale import Scale
from siren_model.data.text import ItemText

NO_RATINGS = Scale(0, 1, 0.5)  # the scale of data that has only events


@dataclass(frozen=True, kw_only=True)
class Interactions:
    """A row for each rating and each event, sorted by user, item, kind and time.

    `users` and `items` index the id lists, which are sorted. The order depends on the data
    alone, so a file and the store give a seeded training the same input.
    """

    user_ids: Sequence[str]
    item_ids: Sequence[str]
    users: Ints  # [rows] int32
    items: Ints  # [rows] int32
    kinds: Ints  # [rows] int8 codes of `vocabulary`
    values: Floats  # [rows] float64: the rating, or the event's count
    times: Floats  # [rows] float64 seconds since 1970, NaN where undated
    scale: Scale
    vocabulary: Kinds = BUILT_IN
    texts: Mapping[str, ItemText] = field(default_factory=dict)  # by item id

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
        kinds: Ints | None = None,
        vocabulary: Kinds = BUILT_IN,
    ) -> Self:
        """Rows and ids in any order. Without `kinds`, every row is a rating.

        Of a user's ratings of one item the newest wins, then the last. Every event is kept.
        """
        user_ids, users = _sort_ids(user_ids, users)
        item_ids, items = _sort_ids(item_ids, items)
        kinds = np.full(len(users), RATING, np.int8) if kinds is None else kinds.astype(np.int8)
        keys = (users.astype(np.int64) * len(item_ids) + items) * len(vocabulary.names) + kinds
        order = np.argsort(keys, kind="stable")
        last = np.diff(keys[order], append=-1) != 0
        if not last.all():
            counts = np.where(kinds == RATING, 0, values)
            order = np.lexsort((counts, np.nan_to_num(times, nan=-np.inf), keys))
            order = order[last | (kinds[order] != RATING)]
        return cls(
            user_ids=user_ids,
            item_ids=item_ids,
            users=users[order],
            items=items[order],
            kinds=kinds[order],
            values=np.asarray(values, np.float64)[order],
            times=np.asarray(times, np.float64)[order],
            scale=scale,
            vocabulary=vocabulary,
        )

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def edges(self) -> Edges:
        pairs = self.users.astype(np.int64) * len(self.item_ids) + self.items
        found = feedback(pairs, self.kinds, self.values, self.times, self.scale, self.vocabulary)
        rows = found.rows if len(found.rows) < len(self) else slice(None)  # a view, not a copy
        return Edges(
            shape=(len(self.user_ids), len(self.item_ids)),
            users=self.users[rows],
            items=self.items[rows],
            kinds=found.kinds,
            liked=found.liked,
            aversions=found.aversions.astype(np.float32),
            strengths=found.strengths.astype(np.float32),
            times=found.times,
            blocks=found.blocks,
        )

    @cached_property
    def liked(self) -> Mask:
        """[rows]: whether each, on its own, is a like or a positive event."""
        alone = np.arange(len(self))
        return feedback(
            alone, self.kinds, self.values, self.times, self.scale, self.vocabulary
        ).liked

    @cached_property
    def offsets(self) -> Ints:
        """[users + 1]: user `u` has the rows from `offsets[u]` up to `offsets[u + 1]`."""
        return np.searchsorted(self.users, np.arange(len(self.user_ids) + 1, dtype=np.int32))

    def edge_numbers(self) -> Ints:
        """[rows]: the edge that each belongs to."""
        is_first = (np.diff(self.users, prepend=-1) | np.diff(self.items, prepend=-1)) != 0
        numbers: Ints = is_first.cumsum(dtype=np.int32) - 1
        return numbers

    def history(self, user: int) -> History:
        """Its positions are this set's item codes."""
        return self.history_of(slice(self.offsets[user], self.offsets[user + 1]))

    def history_of(self, rows: Ints | slice) -> History:
        """From some of one user's rows."""
        return History.of(
            self.items[rows],
            self.values[rows],
            self.times[rows],
            self.scale,
            self.kinds[rows],
            vocabulary=self.vocabulary,
        )

    def select(self, rows: Mask) -> Self:
        """Those rows, under the same ids and codes."""
        columns = ("users", "items", "kinds", "values", "times")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    def compact(self) -> Self:
        """Without the ids that have neither a row nor a text, as if read from a file."""
        user_ids, users = _sort_ids(self.user_ids, self.users)
        item_ids, items = _sort_ids(self.item_ids, self.items)
        bare = replace(self, user_ids=user_ids, item_ids=item_ids, users=users, items=items)
        return bare.with_catalogue(self.texts)

    def with_catalogue(self, texts: Mapping[str, ItemText]) -> Self:
        """Items that have some text join the ids, even if no one has touched them yet."""
        texts = {item_id: text for item_id, text in texts.items() if any(text)}
        item_ids = sorted({*self.item_ids, *texts})
        codes = {item_id: code for code, item_id in enumerate(item_ids)}
        moved = np.array([codes[item_id] for item_id in self.item_ids], np.int32)
        return replace(self, item_ids=item_ids, items=moved[self.items], texts=texts)


def _sort_ids(ids: Sequence[str], codes: Ints) -> tuple[list[str], Ints]:
    """The ids in use, sorted, and the codes renumbered to match."""
    used = np.flatnonzero(np.bincount(codes, minlength=len(ids))).tolist()
    used.sort(key=ids.__getitem__)
    renumbered = np.zeros(len(ids), np.int32)
    renumbered[used] = np.arange(len(used))
    return [ids[code] for code in used], renumbered[codes]
