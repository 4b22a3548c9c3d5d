"""Totals over the whole store."""

from typing import NamedTuple

from sqlalchemy import Connection

from siren_service.store.sql import MICROSECONDS, execute


class Activity(NamedTuple):
    users: int
    writes: int  # ratings added, changed or deleted, over all users
    checksum: int  # of the users' revisions, so it differs after any change to any rating


class Tally(NamedTuple):
    by_rating: list[tuple[float, int]]
    by_day: list[tuple[int, int]]  # days since 1970; leaves out undated ratings
    newest: int

    @property
    def total(self) -> int:
        return sum(given for _, given in self.by_rating)


def read_activity(connection: Connection) -> Activity:
    row = execute(
        connection,
        # 36 bits of each revision keep the sum within SQLite's 64.
        "SELECT count(*), sum(writes), sum(revision % 68719476736) FROM users",
    ).one()
    return Activity(*(int(total or 0) for total in row))


def rating_counts(connection: Connection) -> dict[float, int]:
    """How often each rating was given."""
    sql = "SELECT rating, count(*) FROM ratings GROUP BY rating"
    return dict(sorted(map(tuple, execute(connection, sql).all())))


def count_items(connection: Connection) -> int:
    return int(execute(connection, "SELECT count(*) FROM items WHERE NOT deleted").scalar_one())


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
