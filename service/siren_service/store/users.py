"""Reading users: the query behind every list, and the way from keys back to ids."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import Connection

from siren_service.store.sql import execute, execute_with_rows, is_postgres


class StoredUser(NamedTuple):
    key: int
    revision: int
    # Item ids, ratings and times; None when the caller already has this revision's.
    ratings: tuple[list[str], list[float], list[int | None]] | None


def read_users(
    connection: Connection, known: Mapping[str, int]
) -> tuple[int, dict[str, StoredUser]]:
    """The catalogue's revision, and those of these users who exist, all at one moment.

    `known` maps each user id to the revision whose ratings the caller has.
    """
    bundle = "ROW" if is_postgres(connection) else "json_array"
    rows = execute_with_rows(
        connection,
        f"""SELECT '', 0, catalogue_revision, NULL FROM state
            UNION ALL
            SELECT users.id, users.key, revision, CASE WHEN revision <> known THEN (
                SELECT {bundle}({{gather}}(item_id), {{gather}}(rating), {{gather}}(rated_at))
                FROM ratings WHERE user_key = users.key
            ) END
            FROM {{given}} JOIN users ON users.id = given.id""",
        {"id text": list(known), "known bigint": list(known.values())},
    ).all()
    users = {
        user_id: StoredUser(key, revision, orjson.loads(got) if isinstance(got, str) else got)
        for user_id, key, revision, got in rows
    }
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
