"""Totals over the whole store."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from siren_service.store.sql import MICROSECONDS, execute


class Activity(NamedTuple):
    users: int
    writes: int  # ratings added, changed or deleted, over all users
    checksum: int  # of the users' revisions, so it differs after any change to any rating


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


def ratings_by_day(connection: Connection) -> Sequence[tuple[int, int]]:
    """Days since 1970, and the ratings dated on each."""
    return execute(
        connection,
        f"""SELECT rated_at / {86_400 * MICROSECONDS} AS day, count(*) FROM ratings
            WHERE rated_at IS NOT NULL GROUP BY day ORDER BY day""",
    ).all()
