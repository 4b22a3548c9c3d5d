"""Writing, deleting and paging through ratings."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from siren_service.store.catalogue import create_items
from siren_service.store.sql import execute, execute_with_rows, new_revision


class Rating(NamedTuple):
    user_id: str
    item_id: str
    rating: float
    rated_at: int | None


# The newest wins, and the later arrival on a tie; undated loses to dated. A row that changes
# nothing is not written, so that the user's revision stays. :now is the time given to undated
# posts, which apply even if the clock has been set back.
NEWEST_WINS = """
    ON CONFLICT (user_key, item_id) DO UPDATE
    SET rating = excluded.rating, rated_at = excluded.rated_at
    WHERE excluded.rated_at = :now
       OR excluded.rated_at > ratings.rated_at
       OR (ratings.rated_at IS NULL AND excluded.rated_at IS NOT NULL)
       OR (excluded.rating <> ratings.rating AND (
            excluded.rated_at = ratings.rated_at
            OR (excluded.rated_at IS NULL AND ratings.rated_at IS NULL)))
"""


def lock_users(connection: Connection, user_ids: Iterable[str]) -> None:
    """Create those who are new, and lock them all until the transaction ends."""
    execute_with_rows(
        connection,
        # `WHERE false` locks the row without writing a new version of it.
        """INSERT INTO users (id) SELECT id FROM {given} WHERE true
           ON CONFLICT (id) DO UPDATE SET writes = 0 WHERE false""",
        {"id text": sorted(set(user_ids))},
    )


def touch_users(connection: Connection, changes: Mapping[int, int]) -> None:
    """Replace the revision of locked users; `changes` counts changed ratings by user key."""
    execute_with_rows(
        connection,
        """UPDATE users SET revision = :revision, writes = writes + given.changes
           FROM {given} WHERE users.key = given.user_key""",
        {"user_key bigint": list(changes), "changes bigint": list(changes.values())},
        revision=new_revision(),
    )


def post_ratings(connection: Connection, ratings: Sequence[Rating]) -> None:
    """Store ratings in their order of arrival, the undated ones at the database's time."""
    create_items(connection, (rating.item_id for rating in ratings))
    lock_users(connection, (rating.user_id for rating in ratings))
    # Read under the locks, so that a user's later write has the later time.
    now: int = execute(connection, "SELECT {clock}").scalar_one()
    newest: dict[tuple[str, str], tuple[str, str, float, int]] = {}
    for user_id, item_id, value, rated_at in ratings:
        at = now if rated_at is None else min(rated_at, now)
        rival = newest.get((user_id, item_id))
        if rival is None or at >= rival[3]:
            newest[user_id, item_id] = (user_id, item_id, value, at)
    names = ("user_id text", "item_id text", "rating float8", "rated_at bigint")
    changed = execute_with_rows(
        connection,
        f"""INSERT INTO ratings (user_key, item_id, rating, rated_at)
            SELECT (SELECT key FROM users WHERE id = user_id), item_id, rating, rated_at
            FROM {{given}} WHERE true {NEWEST_WINS} RETURNING user_key""",
        dict(zip(names, zip(*newest.values(), strict=True), strict=True)),
        now=now,
    )
    touch_users(connection, Counter(changed.scalars().all()))


def delete_rating(connection: Connection, user_id: str, item_id: str) -> bool:
    key = execute(
        connection, "UPDATE users SET writes = writes WHERE id = :id RETURNING key", id=user_id
    ).scalar()
    deleted = execute(
        connection,
        "DELETE FROM ratings WHERE user_key = :key AND item_id = :item_id",
        key=key,
        item_id=item_id,
    ).rowcount
    if key and deleted:
        touch_users(connection, {key: 1})
    return bool(deleted)


def erase_user(connection: Connection, user_id: str) -> bool:
    """Bundles and caches know the user by key alone, and a key is never given out again."""
    key = execute(connection, "DELETE FROM users WHERE id = :id RETURNING key", id=user_id).scalar()
    execute(connection, "DELETE FROM ratings WHERE user_key = :key", key=key)
    return key is not None


def page_of_ratings(
    connection: Connection, user_id: str, after: str, limit: int
) -> Sequence[tuple[str, float, int | None, str | None]]:
    """Item id, rating, time and title, in order of item id."""
    return execute(
        connection,
        """SELECT item_id, rating, rated_at, (SELECT title FROM items WHERE id = item_id)
           FROM ratings
           WHERE user_key = (SELECT key FROM users WHERE id = :id) AND item_id > :after
           ORDER BY item_id LIMIT :limit""",
        id=user_id,
        after=after,
        limit=limit,
    ).all()
