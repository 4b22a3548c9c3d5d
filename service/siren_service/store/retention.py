"""Deleting the events that are older than SIREN_EVENT_RETENTION_DAYS."""

from collections.abc import Iterator

from sqlalchemy import Connection, delete, func, select, tuple_, update

from siren_service.settings import ServiceSettings
from siren_service.store.database import Database
from siren_service.store.events import ORDER, add_to_totals
from siren_service.store.schema.feedback import UNDATED, event_totals, events, users
from siren_service.store.sql import MICROSECONDS, clock
from siren_service.store.users import touch_users

USERS_PER_STEP = 100
EVENTS_PER_STEP = 5_000


def expire_events(database: Database, settings: ServiceSettings) -> int:
    """Returns how many were deleted. Undated events have no age, and stay."""
    return sum(expiry_steps(database, settings))


def expiry_steps(database: Database, settings: ServiceSettings) -> Iterator[int]:
    """One short transaction at a time, so that posts go on."""
    if settings.event_retention_days is None:
        return
    with database.read() as connection:
        now = connection.execute(select(clock())).scalar_one()
    cutoff, first_key = now - round(settings.event_retention_days * 86_400 * MICROSECONDS), 0
    while True:
        with database.read() as connection:
            keys = _users_with_old_events(connection, first_key, cutoff)
        if not keys:
            return
        with database.write() as connection:
            deleted = _expire(connection, keys, cutoff)
        yield deleted
        if deleted < EVENTS_PER_STEP:
            first_key = keys[-1] + 1


def _users_with_old_events(connection: Connection, first_key: int, cutoff: int) -> list[int]:
    oldest = select(func.min(events.c.occurred_at)).where(
        events.c.user_key == users.c.key, events.c.occurred_at > UNDATED
    )
    query = select(users.c.key).where(users.c.key >= first_key, oldest.scalar_subquery() < cutoff)
    return list(connection.scalars(query.order_by(users.c.key).limit(USERS_PER_STEP)))


def _expire(connection: Connection, keys: list[int], cutoff: int) -> int:
    # A user who is being written waits for the next round.
    free = select(users.c.key).where(users.c.key.in_(keys)).with_for_update(skip_locked=True)
    keys = list(connection.scalars(free))
    identity = (events.c.user_key, *ORDER)
    old = select(*identity).where(
        events.c.user_key.in_(keys), events.c.occurred_at.between(UNDATED + 1, cutoff - 1)
    )
    oldest_first = old.order_by(*identity).limit(EVENTS_PER_STEP).correlate(None)
    gone = connection.execute(
        delete(events).where(tuple_(*identity).in_(oldest_first)).returning(events)
    ).all()
    add_to_totals(connection, gone, sign=-1)
    touched = {event.user_key for event in gone}
    theirs = event_totals.c.user_key.in_(touched)
    connection.execute(delete(event_totals).where(theirs, event_totals.c.occurrences == 0))
    # Where the newest of a total's events has gone, only undated ones are left.
    newest = select(events.c.kind).where(
        events.c.user_key == event_totals.c.user_key,
        events.c.occurred_at == event_totals.c.last_at,
        events.c.item_id == event_totals.c.item_id,
        events.c.kind == event_totals.c.kind,
    )
    connection.execute(
        update(event_totals)
        .where(theirs, event_totals.c.last_at.between(UNDATED + 1, cutoff - 1), ~newest.exists())
        .values(last_at=UNDATED)
    )
    touch_users(connection, dict.fromkeys(touched, 0))
    return len(gone)
