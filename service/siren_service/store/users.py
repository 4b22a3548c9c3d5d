"""Users: locking them for a write, marking them as changed, and finding them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Connection,
    Executable,
    Text,
    bindparam,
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
    given,
    new_revision,
    rows,
    upsert,
)

_IDS = given(id=Text)
_KEYS = given(key=BigInteger)
_CHANGES = given("touched", key=BigInteger, changes=BigInteger)
_NAMED = select(users.c.id).join(_IDS, _IDS.c.id == users.c.id)
# For posted events, which a worker adds to the rows that it has.
TOUCH_EVENTS = (
    update(users)
    .where(users.c.key == _CHANGES.c.key)
    .values(revision=bindparam("new_revision"), writes=users.c.writes + _CHANGES.c.changes)
)
_TOUCH = TOUCH_EVENTS.values(base_revision=bindparam("new_revision"))


class User(NamedTuple):
    key: int
    writes: int  # no fewer than the user's ratings and events
    locked_at: int  # read under the lock, so that a user's later write has the later time


def lock_users(connection: Connection, user_ids: Iterable[str]) -> dict[str, User]:
    """Create those who are new, and lock them all until the transaction ends."""
    ordered = rows(zip(sorted(set(user_ids))))
    found = connection.execute(_create_and_lock(connection), ordered).all()
    return {row[0]: User(*row[1:]) for row in found}


@built_once
def _create_and_lock(connection: Connection) -> Executable:
    statement = upsert(connection, users).from_select(["id"], select(_IDS).where(true()))
    locking = statement.on_conflict_do_update(
        index_elements=["id"], set_={"writes": users.c.writes}
    )
    return locking.returning(users.c.id, users.c.key, users.c.writes, clock())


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


def touch_users(connection: Connection, changes: Mapping[int, int]) -> None:
    """Replace the revision of locked users. `changes` counts their changed rows, by user key."""
    if changes:
        connection.execute(_TOUCH, touched(changes))


def touched(changes: Mapping[int, int]) -> dict[str, Any]:
    """The parameters of a statement that does so."""
    return rows(changes.items(), "touched") | {"new_revision": new_revision()}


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
