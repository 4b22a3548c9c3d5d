"""The query behind every list: what has changed for these users since the worker last saw them."""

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
from siren_service.store.schema.state import state
from siren_service.store.sql import built_once, gather_each, given, is_postgres, rows

# No user has this id, so it always counts as gone, and its row brings the catalogue's revision.
_NOBODY = ("", 0, 0, 0)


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


def read_users(
    connection: Connection, known: Mapping[str, Known]
) -> tuple[int, dict[str, StoredUser | None]]:
    """The catalogue's revision, and those of these users who have changed, all at one moment.

    None stands for a user who is gone.
    """
    wanted = [(user_id, *each) for user_id, each in known.items()]
    found = connection.execute(_reading(connection), rows([_NOBODY, *wanted])).all()
    changed = (row for row in found if row[1])
    return found[0][0], {row[1]: StoredUser._make(row[2:]) if row[2] else None for row in changed}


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
    return (
        select(
            select(state.c.catalogue_revision).scalar_subquery(),
            wanted.c.id,
            *user.c["key", "revision", "base_revision", "writes"],
            case((is_new, rated.scalar_subquery())),
            case(
                (is_new, totals.scalar_subquery()),
                (user.c.revision != wanted.c.revision, posted.scalar_subquery()),
            ),
        )
        .select_from(source)
        .where(func.coalesce(user.c.revision, Known().revision) != wanted.c.revision)
    )
