"""Writers note here what they are about to change, so that live counts need no rescan.

A note is committed with its write and deleted once it is counted, so a late commit is not missed.
"""

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    FromClause,
    Insert,
    Text,
    and_,
    insert,
    literal,
    select,
)

from siren_service.store.schema.counts import changes, event_changes, recount_requests
from siren_service.store.schema.feedback import event_totals, ratings
from siren_service.store.sql import built_once, clock, given

RATING = "rating"  # in place of a kind of event
_NOTED = ["user_key", "item_id", "kind", "value", "time"]
_EVENT_CHANGES = given("days", kind=Text, day=BigInteger, added=BigInteger)
# How many events were added, by kind and day. Negative for deleted ones.
NOTING_DAYS = insert(event_changes).from_select(["kind", "day", "added"], _EVENT_CHANGES)


@built_once
def noting_ratings(_: Connection, source: FromClause) -> Insert:
    """Run it before changing the ratings with `source`'s `user_key` and `item_id`."""
    old = ratings.alias("old_ratings")
    same = (old.c.user_key == source.c.user_key) & (old.c.item_id == source.c.item_id)
    found = select(
        source.c.user_key, source.c.item_id, literal(RATING), old.c.rating, old.c.rated_at
    )
    return insert(changes).from_select(_NOTED, found.select_from(source.outerjoin(old, same)))


@built_once
def noting_totals(_: Connection, source: FromClause) -> Insert:
    """Run it before changing the event totals with `source`'s `user_key`, `item_id` and `kind`."""
    old = event_totals.alias("old_totals")
    key = [source.c[name] for name in ("user_key", "item_id", "kind")]
    same = and_(*(old.c[column.name] == column for column in key))
    found = select(*key, old.c["count"], old.c.last_at).select_from(source.outerjoin(old, same))
    return insert(changes).from_select(_NOTED, found)


def noting_stored_ratings(*chosen: ColumnElement[bool]) -> Insert:
    """For rows that are about to be deleted. A join could be slow while statistics are stale."""
    row = ratings.c
    found = select(row.user_key, row.item_id, literal(RATING), row.rating, row.rated_at)
    return insert(changes).from_select(_NOTED, found.where(*chosen))


def noting_stored_totals(*chosen: ColumnElement[bool]) -> Insert:
    """The same for event totals."""
    found = select(*event_totals.c["user_key", "item_id", "kind", "count", "last_at"])
    return insert(changes).from_select(_NOTED, found.where(*chosen))


def request_recount(connection: Connection) -> None:
    """In place of notes, in each transaction of a large import."""
    connection.execute(insert(recount_requests).values(requested_at=clock()))
