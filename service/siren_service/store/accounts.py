"""Erasing a user, and merging one user into another."""

from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Connection,
    Select,
    Table,
    delete,
    insert,
    literal,
    select,
    tuple_,
)

from siren_service.store.changes import noting_stored_ratings
from siren_service.store.events import (
    GIVEN_EVENTS,
    ORDER,
    add_to_totals,
    drop_totals,
    inserting_new,
)
from siren_service.store.ratings import remember_deleted, store_newest
from siren_service.store.results_queue import erase_results, merge_results
from siren_service.store.schema.feedback import (
    deleted_ratings,
    early_ratings,
    erased_writes,
    events,
    ratings,
    users,
)
from siren_service.store.sql import rows, upsert
from siren_service.store.users import lock_user, lock_users, touch_users

EVENTS_PER_STEP = 500


class Merged(NamedTuple):
    """How many the account gained."""

    ratings: int
    events: int


def erase_user(connection: Connection, user_id: str) -> bool:
    """Bundles and caches know the user by key alone, and a key is never given out again."""
    user = lock_user(connection, user_id)
    if user:
        _remove(connection, user.key)
        connection.execute(insert(erased_writes).values(writes=user.writes))
    return erase_results(connection, user_id) or user is not None


def merge_users(connection: Connection, from_id: str, into_id: str) -> Merged:
    """As if all that the first user did had been sent under the second's id."""
    merge_results(connection, from_id, into_id)
    if connection.scalar(select(users.c.key).where(users.c.id == from_id)) is None:
        return Merged(0, 0)
    locked = lock_users(connection, [from_id, into_id])
    old, new = locked[from_id].key, locked[into_id].key
    changed = store_newest(connection, _moved(ratings, old, new).subquery())
    remember_deleted(connection, _moved(deleted_ratings, old, new))
    early = upsert(connection, early_ratings).from_select(
        early_ratings.c.keys(), _moved(early_ratings, old, new)
    )
    connection.execute(early.on_conflict_do_nothing())
    merged = Merged(len(changed), _copy_events(connection, old, new))
    _remove(connection, old)
    touch_users(connection, {new: locked[from_id].writes})
    return merged


def _moved(table: Table, old: int, new: int) -> Select[*tuple[Any, ...]]:
    """One user's rows under another's key."""
    key = literal(new, BigInteger).label("user_key")
    return select(key, *table.c[1:]).where(table.c.user_key == old)


def _copy_events(connection: Connection, old: int, new: int) -> int:
    query = first = _moved(events, old, new).order_by(*ORDER).limit(EVENTS_PER_STEP)
    copied = 0
    while page := connection.execute(query).all():
        added = connection.execute(inserting_new(connection, GIVEN_EVENTS), rows(page)).all()
        add_to_totals(connection, added)
        copied += sum(not event.deleted for event in added)
        query = first.where(tuple_(*ORDER) > tuple(page[-1][1:5]))
    return copied


def _remove(connection: Connection, key: int) -> None:
    connection.execute(noting_stored_ratings(ratings.c.user_key == key))
    drop_totals(connection, key)
    for table in (ratings, deleted_ratings, early_ratings, events):
        connection.execute(delete(table).where(table.c.user_key == key))
    connection.execute(delete(users).where(users.c.key == key))
