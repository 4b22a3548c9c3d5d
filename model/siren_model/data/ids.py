"""Text ids and their rows, held in arrays that workers can map from one file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np
from numpy.typing import NDArray

from siren_model.arrays import Ints

COPIED_UP_TO = 50_000  # ids. A dict is quicker than a search, but each process has its own


@dataclass(frozen=True)
class Ids:
    texts: NDArray[np.bytes_]  # [rows] UTF-8, one byte wider than the longest
    order: Ints  # [rows]: the rows in order of their texts

    @classmethod
    def of(cls, ids: Iterable[str]) -> Self:
        texts = np.array([text.encode() for text in ids], np.bytes_)
        # With the spare byte, a longer id cut to this width can equal none of these.
        return cls(texts.astype(f"S{texts.itemsize + 1}"), np.argsort(texts))

    def __len__(self) -> int:
        return len(self.texts)

    def rows(self, ids: Sequence[str]) -> Ints:
        """Each id's row, or -1."""
        if len(self) <= COPIED_UP_TO:
            return np.array(list(map(self._rows.get, ids, repeat(-1))), np.int64)
        return self.rows_of_texts(np.array(list(map(str.encode, ids)), self.texts.dtype))

    def rows_of_texts(self, texts: NDArray[np.bytes_]) -> Ints:
        """The same for UTF-8, such as another's `texts`."""
        if not len(self):
            return np.full(len(texts), -1)
        wanted = texts.astype(self.texts.dtype, copy=False)
        rows = self.order.take(self.texts.searchsorted(wanted, sorter=self._sorter), mode="clip")
        return np.where(self.texts[rows] == wanted, rows, -1)

    def names(self, rows: Ints) -> list[str]:
        if len(self) <= COPIED_UP_TO:
            return list(map(self._names.__getitem__, rows.tolist()))
        return list(map(bytes.decode, self.texts[rows].tolist()))

    @cached_property
    def _sorter(self) -> Ints | None:
        """None if the texts are in order, as items' are. A search is then twice as quick."""
        return None if (np.diff(self.order) == 1).all() else self.order

    @cached_property
    def _names(self) -> list[str]:
        return list(map(bytes.decode, self.texts.tolist()))

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self._names)}


@dataclass
class Positions:
    """Numbers every item that can be listed: the model's rows first, then newer items."""

    modelled: Ids
    newer: list[str] = field(default_factory=list)
    _newer_positions: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.modelled) + len(self.newer)

    def add(self, ids: Sequence[str]) -> Ints:
        """Each id's position, giving one to those that have none."""
        positions = self.modelled.rows(ids)
        for at in (positions < 0).nonzero()[0].tolist():
            if ids[at] not in self._newer_positions:
                self._newer_positions[ids[at]] = len(self)
                self.newer.append(ids[at])
            positions[at] = self._newer_positions[ids[at]]
        return positions

    def add_from(self, other: Positions, theirs: Ints) -> Ints:
        """`add` of the ids at those positions of the other, without decoding most of them."""
        positions, is_modelled = np.full(len(theirs), -1), theirs < len(other.modelled)
        texts = other.modelled.texts[theirs[is_modelled]]
        positions[is_modelled] = self.modelled.rows_of_texts(texts)
        missing = positions < 0
        positions[missing] = self.add(other.names(theirs[missing]))
        return positions

    def find(self, ids: Sequence[str]) -> Ints:
        """The positions of those ids that have one."""
        rows = zip(ids, self.modelled.rows(ids).tolist(), strict=True)
        found = [self._newer_positions.get(each, row) for each, row in rows]
        return np.array([position for position in found if position >= 0], np.int64)

    def names(self, positions: Ints) -> list[str]:
        first_newer = len(self.modelled)
        if max(positions.tolist(), default=-1) < first_newer:
            return self.modelled.names(positions)
        modelled = self.modelled.names(positions[positions < first_newer])
        remaining = iter(modelled)
        return [
            next(remaining) if at < first_newer else self.newer[at - first_newer]
            for at in positions.tolist()
        ]
