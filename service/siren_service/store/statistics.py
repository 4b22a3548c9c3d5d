"""Totals over the whole store."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from siren_service.store.schema.catalogue import items
from siren_service.store.schema.feedback import erased_writes, ratings, users


class Activity(NamedTuple):
    users: int
    writes: int  # ratings and events added, changed or deleted. It never falls
    checksum: int  # of the users' revisions, so it differs after any change to either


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
