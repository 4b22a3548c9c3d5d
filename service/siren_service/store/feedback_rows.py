"""Many users' ratings and events as arrays, for training and for the live counts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, Subquery, Table, case, func, select

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data.kinds import RATING
from siren_service.store.read_ahead import read_ahead
from siren_service.store.schema.feedback import UNDATED, event_totals, events, ratings, users
from siren_service.store.sql import MICROSECONDS, gather, pack

type Source = Select[*tuple[Any, ...]]  # item ids, and the packed numbers of their rows


class FeedbackRows(NamedTuple):
    user_keys: Ints
    items: Ints  # codes of the `RowReader`
    kinds: Ints
    values: Floats
    times: Floats  # seconds, NaN where undated

    def select(self, rows: Ints | Mask) -> FeedbackRows:
        return FeedbackRows._make(column[rows] for column in self)


def joined(parts: Sequence[FeedbackRows]) -> FeedbackRows:
    return FeedbackRows._make(map(np.concatenate, zip(*parts, strict=True)))


class RowReader:
    """Numbers the items in the order that it meets them."""

    def __init__(self, connection: Connection, kind_codes: Mapping[str, int]) -> None:
        self._connection, self.kind_codes = connection, kind_codes
        self.item_codes: dict[str, int] = defaultdict(count().__next__)

    def codes(self, item_ids: Sequence[str]) -> Ints:
        return np.fromiter(map(self.item_codes.__getitem__, item_ids), np.int32, len(item_ids))

    def ratings(self) -> Source:
        row = ratings.c
        return select(gather(row.item_id), pack(row.user_key, row.rating, row.rated_at))

    def events(self) -> Source:
        return self.of_kinds(events, "count", "occurred_at").where(~events.c.deleted)

    def totals(self) -> Source:
        """As feedback, a total means the same as the events that it stands for."""
        return self.of_kinds(event_totals, "count", "last_at")

    def read(self, source: Source, parameters: Mapping[str, Any] | None = None) -> FeedbackRows:
        return self._decoded(*self._connection.execute(source, parameters).one())

    def _decoded(self, item_ids: Sequence[str], numbers: Floats) -> FeedbackRows:
        columns = numbers.reshape(len(item_ids), -1).T if item_ids else np.empty((3, 0))
        keys, values, times, *kinds = columns
        return FeedbackRows(
            keys.astype(np.int64),
            self.codes(item_ids),
            kinds[0].astype(np.int16) if kinds else np.full(len(keys), RATING, np.int16),
            values.copy(),
            times / MICROSECONDS,
        )

    def matching(
        self,
        wanted: Subquery,
        parameters: Mapping[str, Any],
        condition: Callable[[Table], ColumnElement[bool]],
    ) -> FeedbackRows:
        """The ratings and the event totals that join with a `given` table."""
        sources = {ratings: self.ratings(), event_totals: self.totals()}
        queries = (
            each.join_from(wanted, table, condition(table)) for table, each in sources.items()
        )
        return joined([self.read(query, parameters) for query in queries])

    def pages(self, size: int, *, totals: bool) -> Iterator[FeedbackRows]:
        """Everything, in whole users. Use a connection that sees one moment."""
        numbers = self._connection.execute(select(pack(users.c.key, users.c.writes))).scalar_one()
        keys, writes = numbers.reshape(-1, 2).T.astype(np.int64)
        order = keys.argsort()
        # A user has no more rows than writes, which bounds the size of each query.
        pages = writes[order].cumsum() // size
        table, of_events = (event_totals, self.totals()) if totals else (events, self.events())
        sources = {ratings: self.ratings(), table: of_events}
        groups = np.split(keys[order], np.flatnonzero(np.diff(pages)) + 1) if len(keys) else []

        def fetch(group: Ints) -> list[Sequence[Any]]:
            ends = int(group[0]), int(group[-1])
            return [
                self._connection.execute(source.where(each.c.user_key.between(*ends))).one()
                for each, source in sources.items()
            ]

        for found in read_ahead(map(fetch, groups)):
            yield joined([self._decoded(*columns) for columns in found])

    def of_kinds(self, table: Table, value: str, time: str) -> Source:
        """From a table with a `kind`, given the names of its value and its time."""
        row = table.c
        code = case(dict(self.kind_codes), value=row.kind)
        numbers = pack(row.user_key, row[value], func.nullif(row[time], UNDATED), code)
        return select(gather(row.item_id), numbers)
