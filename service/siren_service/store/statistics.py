"""Totals over the whole store."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from siren_service.store.schema.catalogue import items
from siren_service.store.schema.feedback import erased_writes, ratings, users
from siren_service.store.sql import MICROSECONDS, execute


class Activity(NamedTuple):
    users: int
    writes: int  # ratings and events added, changed or deleted. It never falls
    checksum: int  # of the users' revisions, so it differs after any change to either


class Tally(NamedTuple):
    by_rating: list[tuple[float, int]]
    by_day: list[tuple[int, int]]  # days since 1970; leaves out undated ratings
    newest: int

    @property
    def total(self) -> int:
        return sum(given for _, given in self.by_rating)


def read_activity(connection: Connection) -> Activity:
    erased = select(func.sum(erased_writes.c.writes)).scalar_subquery()
    # 36 bits of each revision keep the sum within SQLite's 64.
    totals = (func.count(), func.sum(users.c.writes), func.sum(users.c.revision % 2**36), erased)
    row = connection.execute(select(*totals).select_from(users)).one()
    count, writes, checksum, gone = (int(total or 0) for total in row)
    return Activity(count, writes + gone, checksum)


def rating_counts(connection: Connection) -> dict[float, int]:
    """How often each rating was given."""
    query = select(ratings.c.rating, func.count()).group_by(ratings.c.rating)
    return dict(connection.execute(query.order_by(ratings.c.rating)).all())


def count_items(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(~items.c.deleted)).scalar_one()


def take_tally(connection: Connection) -> Tally:
    """In one pass over the ratings."""
    rows = execute(
        connection,
        f"""WITH cells AS MATERIALIZED (
                SELECT rating, rated_at / {86_400 * MICROSECONDS} AS day,
                       count(*) AS given, max(rated_at) AS newest
                FROM ratings GROUP BY rating, day)
            SELECT rating, NULL, sum(given), NULL FROM cells GROUP BY rating
            UNION ALL SELECT NULL, day, sum(given), max(newest) FROM cells
            WHERE day IS NOT NULL GROUP BY day""",
    ).all()
    return Tally(
        sorted((rating, int(given)) for rating, day, given, _ in rows if day is None),
        sorted((day, int(given)) for _, day, given, _ in rows if day is not None),
        max((newest for *_, newest in rows if newest is not None), default=0),
    )
