"""How many ratings and events there are, by value, kind and day."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import orjson
from sqlalchemy import Connection, func, select

from siren_model.data.kinds import RATING
from siren_model.data.popularity import DAY
from siren_service.store import events
from siren_service.store.counts.pending import Pending, read_pending, reader_of_names
from siren_service.store.schema import feedback
from siren_service.store.schema.counts import counts_head, recount_requests
from siren_service.store.sql import day_of
from siren_service.store.statistics import rating_counts

COUNTED_AFRESH_UP_TO = 100_000  # rows


class Tally(NamedTuple):
    """Days count from 1970, and leave out what is undated."""

    by_rating: list[tuple[float, int]]
    by_day: list[tuple[int, int]]
    events_by_kind: list[tuple[str, int]]
    events_by_day: list[tuple[int, int]]

    @property
    def total(self) -> int:
        """Of ratings."""
        return sum(count for _, count in self.by_rating)

    @property
    def events(self) -> int:
        return sum(count for _, count in self.events_by_kind)

    def after(self, pending: Pending) -> Tally:
        by_rating: list[tuple[Any, int]] = [*self.by_rating]
        by_day = [*self.by_day]
        for sign, found in ((-1, pending.before), (1, pending.after)):
            rated = found.select(found.kinds == RATING)
            days = (rated.times[np.isfinite(rated.times)] // DAY).astype(np.int64)
            by_rating += [(each, sign * n) for each, n in Counter(rated.values.tolist()).items()]
            by_day += [(each, sign * n) for each, n in Counter(days.tolist()).items()]
        return Tally(
            _summed(by_rating),
            _summed(by_day),
            _summed([*self.events_by_kind, *((kind, n) for kind, _, n in pending.events)]),
            _summed([*self.events_by_day, *((day, n) for _, day, n in pending.events)]),
        )


def read_tally(connection: Connection) -> Tally:
    """Exact, but for a few seconds after a large import. The connection must see one moment."""
    stored = stored_tally(connection)
    if stored is None:
        return take_tally(connection)
    is_behind = connection.scalar(select(func.count()).select_from(recount_requests))
    if is_behind and stored.total + stored.events <= COUNTED_AFRESH_UP_TO:
        return take_tally(connection)
    return stored.after(read_pending(connection, reader_of_names(connection)))


def stored_tally(connection: Connection) -> Tally | None:
    stored = connection.scalar(select(counts_head.c.tally))
    return Tally._make(list(map(tuple, part)) for part in orjson.loads(stored)) if stored else None


def take_tally(connection: Connection) -> Tally:
    """By reading every row."""
    days = select(day_of(feedback.ratings.c.rated_at).label("day")).subquery()
    by_day = connection.execute(select(days, func.count()).group_by(days.c.day)).all()
    kept = select(feedback.events.c.kind, events.DAY.label("day")).where(~feedback.events.c.deleted)
    cells = kept.subquery()
    of_events = connection.execute(select(cells, func.count()).group_by(*cells.c)).all()
    return Tally(
        list(rating_counts(connection).items()),
        _summed(by_day),
        _summed((kind, n) for kind, _, n in of_events),
        _summed((day, n) for _, day, n in of_events),
    )


def _summed(counts: Iterable[Any]) -> list[tuple[Any, int]]:
    sums: Counter[Any] = Counter()
    for key, count in counts:
        sums[key] += count
    return sorted((key, count) for key, count in sums.items() if key is not None and count > 0)
