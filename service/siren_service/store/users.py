"""Reading users: the query behind every list, and the way from keys back to ids."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from siren_service.store.sql import execute, execute_with_rows, gathered, is_postgres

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


def ids_of_keys(connection: Connection, keys: Sequence[int], not_rating: str) -> dict[int, str]:
    """Leaves out users who were erased, and those who rated the item `not_rating`."""
    rows = execute_with_rows(
        connection,
        """SELECT users.key, id FROM {given} JOIN users ON users.key = given.wanted
           WHERE NOT EXISTS (
               SELECT 1 FROM ratings WHERE user_key = users.key AND item_id = :item)""",
        {"wanted bigint": keys},
        item=not_rating,
    )
    return dict(map(tuple, rows.all()))


def page_of_users(connection: Connection, after: str, limit: int, prefix: str = "") -> list[str]:
    rows = execute(
        connection,
        """SELECT id FROM users WHERE id > :after AND id >= :prefix AND id <= :beyond
           ORDER BY id LIMIT :limit""",
        after=after,
        prefix=prefix,
        beyond=prefix + "\U0010ffff" * 2,
        limit=limit,
    )
    return list(rows.scalars())
