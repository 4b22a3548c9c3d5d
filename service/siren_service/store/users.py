"""Users: locking them for a write, marking them as changed, and finding them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Connection,
    Executable,
    Text,
    bindparam,
    false,
    select,
    true,
    update,
)

from siren_model.data.feedback import feedback
from siren_model.data.interactions import NO_RATINGS
from siren_model.data.kinds import BUILT_IN
from siren_service.store.feedback_rows import RowReader
from siren_service.store.kinds import read_codes
from siren_service.store.schema.feedback import users
from siren_service.store.sql import (
    built_once,
    clock,
    execute_with_rows,
    gathered,
    given,
    is_postgres,
    new_revision,
    rows,
    upsert,
)

_IDS = given(id=Text)
_KEYS = given(key=BigInteger)
_CHANGES = given(key=BigInteger, changes=BigInteger)
_NAMED = select(users.c.id, users.c.key, users.c.writes, clock()).join(
    _IDS, _IDS.c.id == users.c.id
)
_TOUCH_EVENTS = (
    update(users)
    .where(users.c.key == _CHANGES.c.key)
    .values(revision=bindparam("new_revision"), writes=users.c.writes + _CHANGES.c.changes)
)
_TOUCH = _TOUCH_EVENTS.values(base_revision=bindparam("new_revision"))


class User(NamedTuple):
    key: int
    writes: int  # no fewer than the user's ratings and events
    locked_at: int  # read under the lock, so that a user's later write has the later time


def lock_users(connection: Connection, user_ids: Iterable[str]) -> dict[str, User]:
    """Create those who are new, and lock them all until the transaction ends."""
    ordered = rows(zip(sorted(set(user_ids))))
    connection.execute(_create_and_lock(connection), ordered)
    return {row[0]: User(*row[1:]) for row in connection.execute(_NAMED, ordered).all()}


@built_once
def _create_and_lock(connection: Connection) -> Executable:
    statement = upsert(connection, users).from_select(["id"], select(_IDS).where(true()))
    # `WHERE false` locks the row without writing a new version of it.
    return statement.on_conflict_do_update(index_elements=["id"], set_={"writes": 0}, where=false())


def lock_user(connection: Connection, user_id: str) -> User | None:
    """None if there is no such user."""
    query = select(users.c.key, users.c.writes, clock()).where(users.c.id == user_id)
    row = connection.execute(query.with_for_update()).first()
    return User(*row) if row else None


def locked_by_others(connection: Connection, user_ids: Iterable[str]) -> set[str]:
    """Locks the rest of those that exist, without waiting."""
    wanted = rows(zip(set(user_ids)))
    existing = set(connection.scalars(_NAMED, wanted))
    free = connection.scalars(_NAMED.with_for_update(of=users, skip_locked=True), wanted)
    return existing - set(free)


def touch_users(
    connection: Connection, changes: Mapping[int, int], *, posted_events: bool = False
) -> None:
    """Replace the revision of locked users. `changes` counts their changed rows, by user key."""
    if changes:
        parameters = rows(changes.items()) | {"new_revision": new_revision()}
        connection.execute(_TOUCH_EVENTS if posted_events else _TOUCH, parameters)


def ids_of_keys(connection: Connection, keys: Sequence[int], item_id: str) -> dict[int, str]:
    """Leaves out users who were erased, and those to whom that item may never be listed."""
    wanted = rows(zip(keys))
    query = select(users.c.key, users.c.id).join(_KEYS, _KEYS.c.key == users.c.key)
    ids = dict(connection.execute(query, wanted).all())
    reader = RowReader(connection, read_codes(connection, BUILT_IN))
    found = reader.matching(
        _KEYS,
        wanted,
        lambda table: (table.c.user_key == _KEYS.c.key) & (table.c.item_id == item_id),
    )
    owners, _, kinds, values, times = found.select(found.user_keys.argsort())
    edges = feedback(owners, kinds, values, times, NO_RATINGS, BUILT_IN)
    blocked = set(owners[edges.rows[edges.blocks]].tolist())
    return {key: user_id for key, user_id in ids.items() if key not in blocked}


def page_of_users(connection: Connection, after: str, limit: int, prefix: str = "") -> list[str]:
    query = select(users.c.id).where(
        users.c.id > after, users.c.id >= prefix, users.c.id <= prefix + "\U0010ffff" * 2
    )
    return list(connection.scalars(query.order_by(users.c.id).limit(limit)))


_POSTGRES_USERS = """
    SELECT users.id, users.key, revision, rated.*
    FROM {given} JOIN users ON users.id = given.id, LATERAL (
        SELECT array_agg(item_id), array_agg(rating), array_agg(rated_at)
        FROM ratings WHERE user_key = users.key AND revision <> known
    ) AS rated
"""
# SQLite has no LATERAL.
_SQLITE_USERS = """
    SELECT users.id, users.key, revision, {gather}(item_id) FILTER (WHERE item_id IS NOT NULL),
           {gather}(rating) FILTER (WHERE item_id IS NOT NULL),
           {gather}(rated_at) FILTER (WHERE item_id IS NOT NULL)
    FROM {given} CROSS JOIN users ON users.id = given.id
    LEFT JOIN ratings ON user_key = CASE WHEN revision <> known THEN users.key END
    GROUP BY users.key
"""
_WITH_CATALOGUE = "SELECT '', 0, catalogue_revision, NULL, NULL, NULL FROM state UNION ALL "


class StoredUser(NamedTuple):
    key: int
    revision: int
    # Empty when the caller already has this revision's ratings.
    item_ids: list[str]
    values: list[float]
    times: list[int | None]


def read_users(
    connection: Connection, known: Mapping[str, int]
) -> tuple[int, dict[str, StoredUser]]:
    """The catalogue's revision, and those of these users who exist, all at one moment.

    `known` maps each user id to the revision whose ratings the caller has.
    """
    rows = execute_with_rows(
        connection,
        _WITH_CATALOGUE + (_POSTGRES_USERS if is_postgres(connection) else _SQLITE_USERS),
        {"id text": list(known), "known bigint": list(known.values())},
    )
    return users_of_rows(rows.all())


def users_of_rows(rows: Iterable[Sequence[Any]]) -> tuple[int, dict[str, StoredUser]]:
    users = {row[0]: StoredUser(row[1], row[2], *map(gathered, row[3:])) for row in rows}
    return users.pop("").revision, users
