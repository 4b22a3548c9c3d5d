"""The counts in memory, and the records that carry them from one process to the others.

The present can move back, when the newest accounts are erased, and `Popularity` only moves
forward. So the counts are kept at an earlier time, the floor, and each use advances a copy.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import orjson

from siren_model.arrays import Floats
from siren_model.data.ids import Positions
from siren_model.data.popularity import ALL_TIME, Popularity

NO_FLOOR = -1e12  # seconds; before any date
DECIMALS = 9  # beyond them is what rounding leaves of a like that was taken back
ITEMS_PER_PART = 10_000
NO_COUNTS = np.empty((ALL_TIME + 1, 0))


class Record(NamedTuple):
    """A step of the log, or a part of a checkpoint."""

    item_ids: list[str]
    # [3, likes] of index into `item_ids`, time and weight. A step's are to be added; a part's
    # are those ahead of the floor.
    likes: Floats
    floor: float
    present: float
    counts: Floats = NO_COUNTS  # of a part: as in `Popularity`, by `item_ids`

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        item_ids = np.frombuffer(orjson.dumps(self.item_ids), np.uint8)
        for field in (item_ids, *self[1:]):
            np.save(file, np.asarray(field))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Record:
        file = io.BytesIO(data)
        item_ids, likes, floor, present, counts = (np.load(file) for _ in cls._fields)
        return cls(orjson.loads(item_ids.tobytes()), likes, float(floor), float(present), counts)


def net(likes: Floats) -> Floats:
    """[3, likes] with one entry for each item and time, less those that cancel out."""
    if not likes.size:
        return likes
    times = np.nan_to_num(likes[1], nan=NO_FLOOR)
    order = np.lexsort((times, likes[0]))
    likes, is_same = likes[:, order], (np.diff(likes[0, order]) == 0) & (np.diff(times[order]) == 0)
    starts = np.flatnonzero(np.append(True, ~is_same))
    summed = np.vstack([likes[:2, starts], np.add.reduceat(likes[2], starts).round(DECIMALS)])
    return summed[:, summed[2] != 0]


def parts_of(item_ids: Sequence[str], at_floor: Popularity, present: float) -> Iterator[Record]:
    """Leaves out the items that nobody likes. There is always a part, to carry the times."""
    liked = np.flatnonzero(at_floor.counts[ALL_TIME].round(DECIMALS))
    ahead = net(at_floor.ahead)
    for start in range(0, len(liked) or 1, ITEMS_PER_PART):
        some = liked[start : start + ITEMS_PER_PART]
        likes = ahead[:, np.isin(ahead[0], some)]
        likes[0] = some.searchsorted(likes[0])
        names = [item_ids[at] for at in some.tolist()]
        yield Record(names, likes, at_floor.present, present, at_floor.counts[:, some])


class Counts:
    """By the positions that it is given."""

    def __init__(self, positions: Positions) -> None:
        self.positions = positions
        self.at_floor, self.present = Popularity(present=NO_FLOOR), 0.0
        self.at_floor.resize(len(positions))
        self._netted = 1_000  # how many likes were ahead when they were last netted

    def load(self, part: Record) -> None:
        positions, at_floor = self.positions.add(part.item_ids), self.at_floor
        if len(self.positions) > at_floor.counts.shape[1]:
            at_floor.resize(len(self.positions) * 5 // 4)  # room for the parts to come
        at_floor.counts[:, positions] = part.counts
        ahead = np.vstack([positions[part.likes[0].astype(np.int64)], part.likes[1:]])
        at_floor.ahead = np.hstack([at_floor.ahead, ahead])
        at_floor.present, self.present = part.floor, part.present

    def apply(self, steps: Sequence[Record]) -> None:
        at_floor, self.present = self.at_floor, steps[-1].present
        at_floor.advance(steps[-1].floor)
        positions = [self.positions.add(s.item_ids)[s.likes[0].astype(np.int64)] for s in steps]
        _, times, weights = np.hstack([step.likes for step in steps])
        at_floor.add(np.concatenate(positions), times, weights)
        if at_floor.ahead.shape[1] > 2 * self._netted:
            at_floor.ahead = net(at_floor.ahead)
            self._netted = max(at_floor.ahead.shape[1], self._netted)

    def popularity(self) -> Popularity:
        """A copy, at the present."""
        size = len(self.positions)
        copy = replace(self.at_floor, counts=self.at_floor.counts[:, :size].copy())
        copy.resize(size)
        copy.advance(self.present)
        copy.counts.round(DECIMALS, out=copy.counts)
        return copy
