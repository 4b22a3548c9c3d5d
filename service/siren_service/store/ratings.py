"""Writing, deleting and paging through ratings.

For a user and an item the newest rating wins, and the later arrival on a tie. Undated loses to
dated. A rating that is sent again changes nothing, even after it was deleted.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Double,
    FromClause,
    Insert,
    Integer,
    Row,
    Select,
    Text,
    bindparam,
    case,
    delete,
    exists,
    func,
    or_,
    select,
)

from siren_service.store.catalogue import create_items
from siren_service.store.changes import noting_ratings
from siren_service.store.schema.catalogue import items
from siren_service.store.schema.feedback import (
    UNDATED,
    deleted_ratings,
    early_ratings,
    ratings,
    users,
)
from siren_service.store.sql import (
    built_once,
    clock,
    execute_together,
    given,
    greatest,
    rows,
    upsert,
)
from siren_service.store.users import lock_user, lock_users, touch_users

_COLUMNS = ["user_key", "item_id", "rating", "rated_at"]
_POSTED = given(user_key=BigInteger, item_id=Text, rating=Double, rated_at=BigInteger, at=Integer)
_NOW = bindparam("now", type_=BigInteger)


class Rating(NamedTuple):
    user_id: str
    item_id: str
    rating: float
    rated_at: int | None
    list_id: str | None = None


def post_ratings(connection: Connection, posted: Sequence[Rating]) -> list[Rating]:
    """Store ratings in their order of arrival, the undated ones at the database's time.

    Returns those that changed something, with the time that they were stored under.
    """
    create_items(connection, (each.item_id for each in posted))
    locked = lock_users(connection, (each.user_id for each in posted))
    now = max((user.locked_at for user in locked.values()), default=0)
    sent = [
        (locked[user_id].key, item_id, rating, now if rated_at is None else rated_at, at)
        for at, (user_id, item_id, rating, rated_at, _) in enumerate(posted)
    ]
    rivals = sent
    if len({row[:2] for row in sent}) < len(sent):  # a resent one must not push a new one aside
        resent = select(_POSTED.c.at).where(_came_early(_POSTED))
        spent = set(connection.scalars(resent, rows(sent)))
        rivals = [row for row in sent if row[4] not in spent]
    newest = {row[:2]: row for row in sorted(rivals, key=lambda row: min(row[3], now))}
    writes = (noting_ratings(connection, _POSTED), _keeping_newest(connection, _POSTED))
    changed = execute_together(connection, rows(newest.values()) | {"now": now}, *writes).all()
    if early := [row for row in sent if row[3] > now]:
        connection.execute(_remembering_early(connection, _POSTED), rows(early) | {"now": now})
    touch_users(connection, Counter(row[0] for row in changed))
    return [
        posted[newest[key, item_id][4]]._replace(rated_at=rated_at)
        for key, item_id, _, rated_at in changed
    ]


def store_newest(
    connection: Connection, source: FromClause, *, note: bool = True
) -> Sequence[Row[*tuple[Any, ...]]]:
    """From a table with the columns of `ratings` and no pair twice. Returns the changed rows.

    The users must be locked, and then touched. Without `note`, request a recount.
    """
    now = {"now": connection.scalar(select(clock()))}
    if note:
        connection.execute(noting_ratings(connection, source))
    changed = connection.execute(_keeping_newest(connection, source), now).all()
    connection.execute(_remembering_early(connection, source), now)
    return changed


@built_once
def _keeping_newest(connection: Connection, source: FromClause) -> Insert:
    sent = source.c
    was_deleted = exists().where(
        deleted_ratings.c.user_key == sent.user_key,
        deleted_ratings.c.item_id == sent.item_id,
        deleted_ratings.c.rated_at >= func.coalesce(sent.rated_at, UNDATED),
        sent.rated_at.is_(None) | (sent.rated_at < _NOW),
    )
    time = case((sent.rated_at > _NOW, _NOW), else_=sent.rated_at)
    fresh = select(sent.user_key, sent.item_id, sent.rating, time).where(
        ~was_deleted, ~_came_early(source)
    )
    statement = upsert(connection, ratings).from_select(_COLUMNS, fresh)
    new, old = statement.excluded, ratings.c
    new_time, old_time = func.coalesce(new.rated_at, UNDATED), func.coalesce(old.rated_at, UNDATED)
    # A row that changes nothing is not written, so that the user's revision stays.
    wins = or_(
        new_time == _NOW,  # an undated post applies even if the clock has been set back
        new_time > old_time,
        (new_time == old_time) & (new.rating != old.rating),
    )
    return statement.on_conflict_do_update(
        index_elements=["user_key", "item_id"],
        set_={"rating": new.rating, "rated_at": new.rated_at},
        where=wins,
    ).returning(ratings)


def _came_early(source: FromClause) -> ColumnElement[bool]:
    return exists().where(*(early_ratings.c[name] == source.c[name] for name in _COLUMNS))


@built_once
def _remembering_early(connection: Connection, source: FromClause) -> Insert:
    early = select(*(source.c[name] for name in _COLUMNS)).where(source.c.rated_at > _NOW)
    return upsert(connection, early_ratings).from_select(_COLUMNS, early).on_conflict_do_nothing()


def delete_rating(connection: Connection, user_id: str, item_id: str) -> bool:
    user = lock_user(connection, user_id)
    if user is None:
        return False
    chosen = (ratings.c.user_key == user.key) & (ratings.c.item_id == item_id)
    connection.execute(noting_ratings(connection, select(ratings).where(chosen).subquery()))
    time = func.coalesce(ratings.c.rated_at, UNDATED)
    remember_deleted(connection, select(ratings.c.user_key, ratings.c.item_id, time).where(chosen))
    if not connection.execute(delete(ratings).where(chosen)).rowcount:
        return False
    touch_users(connection, {user.key: 1})
    return True


def remember_deleted(connection: Connection, deleted: Select[int, str, int]) -> None:
    """From rows of user key, item id and time. No rating of that time or before then applies."""
    statement = upsert(connection, deleted_ratings).from_select(deleted_ratings.c.keys(), deleted)
    latest = greatest(deleted_ratings.c.rated_at, statement.excluded.rated_at)
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=["user_key", "item_id"], set_={"rated_at": latest}
        )
    )


def page_of_ratings(
    connection: Connection, user_id: str, after: str, limit: int
) -> Sequence[tuple[str, float, int | None, str | None]]:
    """Item id, rating, time and title, in order of item id."""
    title = select(items.c.title).where(items.c.id == ratings.c.item_id).scalar_subquery()
    key = select(users.c.key).where(users.c.id == user_id).scalar_subquery()
    query = select(ratings.c.item_id, ratings.c.rating, ratings.c.rated_at, title).where(
        ratings.c.user_key == key, ratings.c.item_id > after
    )
    return connection.execute(query.order_by(ratings.c.item_id).limit(limit)).all()
