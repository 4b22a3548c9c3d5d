"""The queries behind every list: which users have changed since a worker saw them, and how."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Connection,
    Executable,
    FromClause,
    Integer,
    Text,
    bindparam,
    case,
    func,
    select,
    true,
)

from siren_service.store.schema.feedback import UNDATED, event_totals, ratings, users
from siren_service.store.sql import built_once, gather_each, given, is_postgres, rows

# Every list waits for this, so it is written for the least planning and the smallest answer.
_POSTGRES_CHANGED = """
    SELECT CAST(json_build_array((SELECT catalogue_revision FROM {schema}state), ARRAY(
        SELECT known.key FROM json_each_text(CAST(%s AS json)) AS known
        WHERE coalesce((SELECT revision FROM {schema}users WHERE users.id = known.key), -1)
              <> CAST(known.value AS bigint))) AS text)
"""
_SQLITE_CHANGED = """
    SELECT json_array((SELECT catalogue_revision FROM state), json_group_array(known.key))
    FROM json_each(?) AS known
    WHERE coalesce((SELECT revision FROM users WHERE users.id = known.key), -1) <> known.value
"""


class Known(NamedTuple):
    """What the caller has of a user."""

    revision: int = -1
    base_revision: int = -1
    posted_at: int = 0  # the latest among the user's event totals


class StoredUser(NamedTuple):
    """The lists are columns, and are empty where the caller has the rows already."""

    key: int
    revision: int
    base_revision: int
    writes: int
    ratings: list[Any]  # item ids, ratings and times; if the base revision is new
    # Item ids, kinds, occurrences, counts, times and `posted_at`. Under a base revision that the
    # caller has, only those that were posted since.
    totals: list[Any]


def changed_users_sql(is_postgres: bool, schema: str | None) -> str:
    """Its parameter is a JSON object of user ids and revisions, with -1 for "no such user".

    It gives, as JSON, the catalogue's revision and the ids whose revision is now another.
    """
    if not is_postgres:
        return _SQLITE_CHANGED
    return _POSTGRES_CHANGED.format(schema=f'"{schema}".' if schema else "")


def read_users(connection: Connection, known: Mapping[str, Known]) -> dict[str, StoredUser]:
    """Those of these users who exist, all at one moment."""
    wanted = rows((user_id, *each) for user_id, each in known.items())
    found = connection.execute(_reading(connection), wanted).all()
    return {row[0]: StoredUser._make(row[1:]) for row in found if row[1]}


@built_once
def _reading(connection: Connection) -> Executable:
    wanted = given(id=Text, revision=BigInteger, base_revision=BigInteger, posted_at=BigInteger)
    if is_postgres(connection):
        # No setting can steer this plan, so its shape does. Each limit that the planner cannot
        # read cuts its estimate to a tenth, which keeps it from compiling the query; and a
        # lateral limit makes it look each user up.
        for _ in range(2):
            size = select(bindparam("given_size", type_=Integer)).scalar_subquery()
            wanted = select(wanted).limit(size).subquery()
        user: FromClause = select(users).where(users.c.id == wanted.c.id).limit(1).lateral()
        source = wanted.outerjoin(user, true())
    else:
        user, source = users, wanted.outerjoin(users, users.c.id == wanted.c.id)

    rated = select(gather_each(*ratings.c["item_id", "rating", "rated_at"])).where(
        ratings.c.user_key == user.c.key
    )
    totals = select(
        gather_each(
            *event_totals.c["item_id", "kind", "occurrences", "count"],
            func.nullif(event_totals.c.last_at, UNDATED),
            event_totals.c.posted_at,
        )
    ).where(event_totals.c.user_key == user.c.key)
    # The upper bound cuts nothing off. Without it, Postgres expects a third of the user's rows.
    since = wanted.c.posted_at
    posted = totals.where(
        event_totals.c.posted_at > since, event_totals.c.posted_at < since + 2**62
    )
    is_new = user.c.base_revision != wanted.c.base_revision
    return select(
        wanted.c.id,
        *user.c["key", "revision", "base_revision", "writes"],
        case((is_new, rated.scalar_subquery())),
        case(
            (is_new, totals.scalar_subquery()),
            (user.c.revision != wanted.c.revision, posted.scalar_subquery()),
        ),
    ).select_from(source)
