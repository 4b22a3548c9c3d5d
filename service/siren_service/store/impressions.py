"""The log of lists that were shown, and of the feedback credited to them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from sqlalchemy import Connection

from siren_service.store.sql import execute, execute_with_rows, is_postgres

# However many lists a user is shown, one look-up reads no more than these.
RECENT_LISTS = 1_000
RECENT_PLACES = 10_000  # items, over all the lists that rotation reads

_read_list_id = re.compile(r"([0-9]{1,18})-([0-9]{1,9})").fullmatch
_COLUMNS = "shown_at, writer, user_id, day, placement, model, source, items, new_items"

type ListKey = tuple[int, int]  # when it was shown, and by which writer


class Group(NamedTuple):
    """What results are added up by."""

    day: str
    placement: str
    model: str
    source: str


class Impression(NamedTuple):
    shown_at: int
    writer: int
    user_id: str | None
    group: Group
    item_ids: Sequence[str]
    new_items: int


class Credit(NamedTuple):
    shown_at: int
    writer: int
    position: int  # from 1; 0 if the item was not in the list
    user_id: str
    item_id: str
    kind: str
    at: int
    value: float


def list_key(list_id: str | None) -> ListKey | None:
    found = _read_list_id(list_id or "")
    return (int(found[1]), int(found[2])) if found else None


def pack(item_ids: Sequence[str]) -> str:
    """As `|7|42|`, so that the database can look for an item as it would for any text."""
    joined = "|".join(item_ids)
    if "%" in joined or joined.count("|") >= len(item_ids):
        joined = "|".join(each.replace("%", "%25").replace("|", "%7C") for each in item_ids)
    return f"|{joined}|"


def unpack(packed: str) -> list[str]:
    item_ids = packed[1:-1].split("|") if packed != "||" else []
    return list(map(unquote, item_ids)) if "%" in packed else item_ids


def add_impressions(connection: Connection, group: Group, lists: Sequence[Impression]) -> None:
    shown_at, writers, user_ids, _, item_ids, new_items = zip(*lists, strict=True)
    execute_with_rows(
        connection,
        f"""INSERT INTO impressions ({_COLUMNS}, length)
            SELECT at, writer, who, :day, :placement, :model, :source, items, fresh, size
            FROM {{given}}""",
        {
            "at bigint": shown_at,
            "writer integer": writers,
            "who text": user_ids,
            "items text": list(map(pack, item_ids)),
            "fresh integer": new_items,
            "size integer": list(map(len, item_ids)),
        },
        **group._asdict(),
    )


def get_impressions(connection: Connection, keys: Iterable[ListKey]) -> dict[ListKey, Impression]:
    times = sorted({shown_at for shown_at, _ in keys})
    if not times:
        return {}
    rows = execute_with_rows(
        connection,
        f"SELECT {_COLUMNS} FROM {{given}} CROSS JOIN impressions WHERE shown_at = given.at",
        {"at bigint": times},
    )
    return {(row[0], row[1]): _impression(row) for row in rows}


def latest_lists(
    connection: Connection, wanted: Sequence[tuple[str, str, int]], window: int
) -> list[ListKey | None]:
    """For each user, item and time: the latest list in the window before that showed it to them."""
    if not wanted:
        return []
    user_ids, item_ids, times = zip(*wanted, strict=True)
    find = "strpos" if is_postgres(connection) else "instr"
    rows = execute_with_rows(
        connection,
        f"""SELECT (
                SELECT shown_at || '-' || writer FROM (
                    SELECT shown_at, writer, items FROM impressions
                    WHERE user_id = given.who AND shown_at BETWEEN given.at - :window AND given.at
                    ORDER BY shown_at DESC LIMIT {RECENT_LISTS}
                ) AS recent WHERE {find}(items, given.item) > 0 ORDER BY shown_at DESC LIMIT 1
            ) FROM {{given}} ORDER BY given.n""",
        {
            "n integer": range(len(wanted)),
            "who text": user_ids,
            "item text": [pack([item_id]) for item_id in item_ids],
            "at bigint": times,
        },
        window=window,
    )
    return list(map(list_key, rows.scalars()))


def recent_lists(
    connection: Connection, user_ids: Sequence[str], since: int
) -> list[tuple[str, int, list[str]]]:
    """The user, time and items of these users' newest lists."""
    rows = execute_with_rows(
        connection,
        f"""WITH wanted AS MATERIALIZED (
                SELECT who, coalesce((
                    SELECT shown_at FROM impressions WHERE user_id = who AND shown_at >= :since
                    ORDER BY shown_at DESC LIMIT 1 OFFSET {RECENT_LISTS - 1}), :since) AS since
                FROM {{given}})
            SELECT user_id, shown_at, items FROM (
                SELECT user_id, shown_at, items,
                       sum(length) OVER (PARTITION BY user_id ORDER BY shown_at DESC) AS places
                FROM wanted CROSS JOIN impressions WHERE user_id = who AND shown_at >= since
            ) AS recent WHERE places <= {RECENT_PLACES}""",
        {"who text": user_ids},
        since=since,
    )
    return [(user_id, shown_at, unpack(items)) for user_id, shown_at, items in rows]


def add_credits(connection: Connection, credits: Sequence[Credit]) -> list[Credit]:
    """Returns those that were added: an item's rating counts once for a list."""
    if not credits:
        return []
    names = ("shown_at bigint", "writer integer", "place integer", "who text", "item text")
    columns = ", ".join(Credit._fields)
    rows = execute_with_rows(
        connection,
        f"""INSERT INTO credits ({columns}) SELECT * FROM {{given}} WHERE true
            ON CONFLICT DO NOTHING RETURNING {columns}""",
        dict(
            zip(
                (*names, "kind text", "at bigint", "money float8"),
                zip(*credits, strict=True),
                strict=True,
            )
        ),
    )
    return list(map(Credit._make, rows))


def remove_impression(
    connection: Connection, key: ListKey
) -> tuple[Impression, list[Credit]] | None:
    """Returns what was removed, if the list was in the log."""

    def remove(table: str, columns: str) -> Sequence[Any]:
        sql = f"DELETE FROM {table} WHERE shown_at = :at AND writer = :writer RETURNING {columns}"
        return execute(connection, sql, at=key[0], writer=key[1]).all()

    for row in remove("impressions", _COLUMNS):
        credits = remove("credits", ", ".join(Credit._fields))
        return _impression(row), list(map(Credit._make, credits))
    return None


def move_impressions(connection: Connection, from_id: str, into_id: str) -> None:
    for table in ("impressions", "credits"):
        sql = f"UPDATE {table} SET user_id = :account WHERE user_id = :visitor"
        execute(connection, sql, account=into_id, visitor=from_id)


def expire_impressions(connection: Connection, before: int, limit: int) -> bool:
    """Delete about `limit` of the lists from before that time. Says whether more may be left."""
    last = execute(
        connection,
        """SELECT shown_at FROM impressions WHERE shown_at < :before
           ORDER BY shown_at LIMIT 1 OFFSET :limit""",
        before=before,
        limit=limit,
    ).scalar()
    for table in ("impressions", "credits"):
        execute(connection, f"DELETE FROM {table} WHERE shown_at < :end", end=last or before)
    return last is not None


def _impression(row: Sequence[Any]) -> Impression:
    shown_at, writer, user_id, *group, items, new_items = row
    return Impression(shown_at, writer, user_id, Group(*group), unpack(items), new_items)
