"""Writing, deleting and paging through events, and keeping their totals.

An event is the same as a stored one if it has the same user and `event_id`, or, with no
`event_id`, the same user, item, kind and time. Storing it again changes nothing.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Connection,
    Double,
    FromClause,
    Insert,
    Row,
    Table,
    Text,
    bindparam,
    cast,
    delete,
    func,
    insert,
    literal,
    select,
    true,
    tuple_,
    update,
)

from siren_service.store.catalogue import create_items
from siren_service.store.changes import NOTING_DAYS, noting_stored_totals, noting_totals
from siren_service.store.schema.catalogue import items
from siren_service.store.schema.counts import event_changes
from siren_service.store.schema.feedback import UNDATED, event_totals, events, users
from siren_service.store.sql import (
    Write,
    built_once,
    day_of,
    execute_together,
    given,
    greatest,
    rows,
    upsert,
)
from siren_service.store.users import TOUCH_EVENTS, lock_user, lock_users, touch_users, touched

type StoredEvent = Row[*tuple[Any, ...]]  # with the columns of `events`
type Cursor = tuple[int, str, str, str]  # values of ORDER

ORDER = (events.c.occurred_at, events.c.item_id, events.c.kind, events.c.event_id)
DAY = day_of(func.nullif(events.c.occurred_at, literal(UNDATED), type_=BigInteger))
GIVEN_EVENTS = given(
    user_key=BigInteger,
    occurred_at=BigInteger,
    item_id=Text,
    kind=Text,
    event_id=Text,
    count=Double,
    value=Double,
    list_id=Text,
    deleted=Boolean,
)
_SUMS = given(
    user_key=BigInteger,
    item_id=Text,
    kind=Text,
    occurrences=BigInteger,
    count=Double,
    last_at=BigInteger,
)


class Event(NamedTuple):
    user_id: str
    item_id: str
    kind: str
    occurred_at: int | None = None
    quantity: float = 1.0  # the event's `count`, a name that tuples have taken
    value: float | None = None
    event_id: str | None = None
    list_id: str | None = None


def post_events(connection: Connection, posted: Sequence[Event]) -> list[Event]:
    """Store events, the undated ones at the database's time. Returns those that were new."""
    create_items(connection, (each.item_id for each in posted))
    locked = lock_users(connection, (each.user_id for each in posted))
    now = max((user.locked_at for user in locked.values()), default=0)
    # Undated events are a microsecond apart, which keeps them distinct and in order.
    sent = rows(
        (
            locked[each.user_id].key,
            now + at if each.occurred_at is None else each.occurred_at,
            *(each.item_id, each.kind, each.event_id or ""),
            *(each.quantity, each.value, each.list_id, False),
        )
        for at, each in enumerate(posted)
    )
    new = connection.execute(inserting_new(connection, GIVEN_EVENTS), sent).all()
    add_to_totals(connection, new, posted_at=now)
    ids = {user.key: user_id for user_id, user in locked.items()}
    return [
        Event(ids[key], item_id, kind, at, count, value, event_id or None, list_id)
        for key, at, item_id, kind, event_id, count, value, list_id, _ in new
    ]


def store_new(
    connection: Connection, source: FromClause, *, note: bool = True
) -> Sequence[StoredEvent]:
    """From a table with columns of `events`. Returns the rows that were new.

    The users must be locked, and then touched. Without `note`, request a recount.
    """
    new = connection.execute(inserting_new(connection, source)).all()
    add_to_totals(connection, new, note=note)
    return new


@built_once
def inserting_new(connection: Connection, source: FromClause) -> Insert:
    names = [name for name in events.c.keys() if name in source.c]  # noqa: SIM118
    sent = select(*(source.c[name] for name in names)).where(true())
    statement = upsert(connection, events).from_select(names, sent)
    return statement.on_conflict_do_nothing().returning(events)


def add_to_totals(
    connection: Connection,
    stored: Sequence[StoredEvent],
    *,
    sign: int = 1,
    posted_at: int | None = None,
    note: bool = True,
) -> None:
    """With a sign of -1 they are taken out, and the caller sees to `last_at` and emptied rows.

    With `posted_at`, their users are touched too.
    """
    sums: dict[tuple[int, str, str], tuple[int, float, int]] = {}
    by_day: Counter[tuple[str, int | None]] = Counter()
    for key, at, item_id, kind, _, count, _, _, is_deleted in stored:
        if not is_deleted:
            occurrences, total, last_at = sums.get((key, item_id, kind), (0, 0.0, UNDATED))
            sums[key, item_id, kind] = (occurrences + sign, total + sign * count, max(last_at, at))
            by_day[kind, None if at == UNDATED else day_of(at)] += sign
    if not sums:
        return
    parameters = rows(key + values for key, values in sums.items()) | {"now": posted_at}
    parameters |= rows(((*key, added) for key, added in by_day.items()), "days")
    notes = (noting_totals(connection, _SUMS), NOTING_DAYS) if note else ()
    writes: list[Write] = [*notes, _adding_sums(connection)]
    if posted_at is not None:
        parameters |= touched(Counter(row[0] for row in stored))
        writes.append(TOUCH_EVENTS)
    execute_together(connection, parameters, *writes)


@built_once
def _adding_sums(connection: Connection) -> Insert:
    sums = select(_SUMS, cast(bindparam("now"), BigInteger)).where(true())
    statement = upsert(connection, event_totals).from_select(event_totals.c.keys(), sums)
    new, old = statement.excluded, event_totals.c
    return statement.on_conflict_do_update(
        index_elements=["user_key", "item_id", "kind"],
        set_={
            "occurrences": old.occurrences + new.occurrences,
            "count": old["count"] + new["count"],
            "last_at": greatest(old.last_at, new.last_at),
            "posted_at": new.posted_at,
        },
    )


def delete_events(
    connection: Connection, user_id: str, item_id: str | None, kind: str | None
) -> int:
    """Those of that item and kind, where None stands for any. Returns how many there were."""
    user = lock_user(connection, user_id)
    if user is None:
        return 0
    drop_totals(connection, user.key, item_id, kind)
    chosen = (*_matching(events, user.key, item_id, kind), ~events.c.deleted)
    deleted = connection.execute(
        update(events).where(*chosen).values(deleted=True, value=None, list_id=None)
    ).rowcount
    if deleted:
        touch_users(connection, {user.key: deleted})
    return deleted


def drop_totals(
    connection: Connection, user_key: int, item_id: str | None = None, kind: str | None = None
) -> None:
    """Before all those events of a locked user are deleted."""
    going = select(events.c.kind, DAY.label("day")).where(
        *_matching(events, user_key, item_id, kind), ~events.c.deleted
    )
    days = going.subquery().c
    by_day = select(days.kind, days.day, -func.count()).group_by(days.kind, days.day)
    connection.execute(insert(event_changes).from_select(["kind", "day", "added"], by_day))
    chosen = _matching(event_totals, user_key, item_id, kind)
    connection.execute(noting_stored_totals(*chosen))
    connection.execute(delete(event_totals).where(*chosen))


def page_of_events(
    connection: Connection,
    user_id: str,
    after: Cursor | None,
    limit: int,
    item_id: str | None = None,
    kind: str | None = None,
) -> Sequence[StoredEvent]:
    """The newest first, and undated ones last. Each has its item's `title` too."""
    title = select(items.c.title).where(items.c.id == events.c.item_id).scalar_subquery()
    key = select(users.c.key).where(users.c.id == user_id).scalar_subquery()
    query = select(events, title.label("title")).where(
        *_matching(events, key, item_id, kind), ~events.c.deleted
    )
    if after:
        query = query.where(tuple_(*ORDER) < after)
    return connection.execute(query.order_by(*(each.desc() for each in ORDER)).limit(limit)).all()


def _matching(
    table: Table, user_key: int | ColumnElement[int], item_id: str | None, kind: str | None
) -> list[ColumnElement[bool]]:
    wanted = {"user_key": user_key, "item_id": item_id, "kind": kind}
    return [table.c[name] == value for name, value in wanted.items() if value is not None]
