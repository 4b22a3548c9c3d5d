"""The log of lists that were shown, and of the feedback credited to them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from sqlalchemy import (
    BigInteger,
    Connection,
    Double,
    Integer,
    Text,
    bindparam,
    cast,
    delete,
    func,
    insert,
    select,
    true,
    tuple_,
    update,
)

from siren_service.store.schema.results import credits, impressions
from siren_service.store.sql import MICROSECONDS, given, is_postgres, rows, upsert

# However many lists a user is shown, one look-up reads no more than these.
RECENT_LISTS = 1_000
RECENT_PLACES = 10_000  # items, over all the lists that rotation reads

_read_list_id = re.compile(r"([0-9]{1,18})-([0-9]{1,9})").fullmatch
_log = impressions.c

type ListKey = tuple[int, int]  # when it was shown, and by which writer
# An Impression without its group. A plain tuple is several times quicker to make.
type NewList = tuple[int, int, str | None, Sequence[str], int]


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
    item_ids: Sequence[str]
    new_items: int
    group: Group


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


def latest_moment(at: int) -> int:
    """Of an event's time: one in whole seconds can read earlier than the list that led to it."""
    return at if at % MICROSECONDS else at + MICROSECONDS - 1


def pack(item_ids: Sequence[str]) -> str:
    """As `|7|42|`, so that the database can look for an item as it would for any text."""
    joined = "|".join(item_ids)
    if "%" in joined or joined.count("|") >= len(item_ids):
        joined = "|".join(each.replace("%", "%25").replace("|", "%7C") for each in item_ids)
    return f"|{joined}|"


def unpack(packed: str) -> list[str]:
    item_ids = packed[1:-1].split("|") if packed != "||" else []
    return list(map(unquote, item_ids)) if "%" in packed else item_ids


_new = given(
    shown_at=BigInteger, writer=Integer, length=Integer, new_items=Integer, user_id=Text, items=Text
)
_ADD_IMPRESSIONS = insert(impressions).from_select(
    [*_new.c.keys(), *Group._fields],
    select(_new, *(bindparam(f"group_{name}", type_=Text) for name in Group._fields)),
)


def add_impressions(connection: Connection, group: Group, lists: Sequence[NewList]) -> None:
    new = rows(
        (shown_at, writer, len(item_ids), new_items, user_id, pack(item_ids))
        for shown_at, writer, user_id, item_ids, new_items in lists
    )
    shared = {f"group_{name}": value for name, value in group._asdict().items()}
    connection.execute(_ADD_IMPRESSIONS, new | shared)


def get_impressions(connection: Connection, keys: Iterable[ListKey]) -> dict[ListKey, Impression]:
    times = {shown_at for shown_at, _ in keys}
    if not times:
        return {}
    found = connection.execute(select(impressions).where(_log.shown_at.in_(times)))
    return {(row.shown_at, row.writer): _impression(row) for row in found}


def latest_lists(
    connection: Connection, wanted: Sequence[tuple[str, str, int]], window: int
) -> list[ListKey | None]:
    """For each user, item and time: the latest list in the window before that showed it to them."""
    if not wanted:
        return []
    asked = given(number=Integer, user_id=Text, item=Text, at=BigInteger)
    recent = (
        select(_log.shown_at, _log.writer, _log["items"].label("packed"))
        .where(_log.user_id == asked.c.user_id)
        .where(_log.shown_at.between(asked.c.at - window, asked.c.at))
        .order_by(_log.shown_at.desc())
        .limit(RECENT_LISTS)
        .correlate(asked)
        .subquery()
        .c
    )
    find = func.strpos if is_postgres(connection) else func.instr
    latest = (
        select(cast(recent.shown_at, Text) + "-" + cast(recent.writer, Text))
        .where(find(recent.packed, asked.c.item) > 0)
        .order_by(recent.shown_at.desc())
        .limit(1)
    )
    found = connection.scalars(
        select(latest.scalar_subquery()).select_from(asked).order_by(asked.c.number),
        rows((n, user_id, pack([item]), at) for n, (user_id, item, at) in enumerate(wanted)),
    )
    return list(map(list_key, found))


def recent_lists(
    connection: Connection, user_ids: Sequence[str], since: int
) -> list[tuple[str, int, Sequence[str]]]:
    """The user, time and items of each of these users' newest lists."""
    asked, own = given(user_id=Text).c, impressions.alias().c
    newest_first = select(own.shown_at).order_by(own.shown_at.desc())
    oldest_read = newest_first.where(own.user_id == asked.user_id, own.shown_at >= since)
    start = func.coalesce(oldest_read.offset(RECENT_LISTS - 1).limit(1).scalar_subquery(), since)
    starts = select(asked.user_id, start.label("at")).cte().prefix_with("MATERIALIZED").c
    places = func.sum(_log.length).over(partition_by=_log.user_id, order_by=_log.shown_at.desc())
    recent = (
        select(_log.user_id, _log.shown_at, _log["items"].label("packed"), places.label("places"))
        .where(_log.user_id == starts.user_id, _log.shown_at >= starts.at)
        .subquery()
        .c
    )
    query = select(recent.user_id, recent.shown_at, recent.packed)
    found = connection.execute(query.where(recent.places <= RECENT_PLACES), rows(zip(user_ids)))
    return [(user_id, shown_at, unpack(packed)) for user_id, shown_at, packed in found]


def add_credits(connection: Connection, new: Sequence[Credit]) -> list[Credit]:
    """Returns those that were added: an item's rating counts once for a list."""
    if not new:
        return []
    table = given(
        shown_at=BigInteger,
        writer=Integer,
        position=Integer,
        user_id=Text,
        item_id=Text,
        kind=Text,
        at=BigInteger,
        value=Double,
    )
    add = upsert(connection, credits).from_select(Credit._fields, select(table).where(true()))
    added = connection.execute(add.on_conflict_do_nothing().returning(credits), rows(new))
    return list(map(Credit._make, added))


def remove_impressions(
    connection: Connection, keys: Sequence[ListKey]
) -> tuple[dict[ListKey, Impression], list[Credit]]:
    """Returns what was removed."""
    lists, credited = (
        connection.execute(
            delete(table)
            .where(table.c.shown_at.in_([shown_at for shown_at, _ in keys]))
            .where(tuple_(table.c.shown_at, table.c.writer).in_(keys))
            .returning(table)
        ).all()
        for table in (impressions, credits)
    )
    removed = {(row.shown_at, row.writer): _impression(row) for row in lists}
    return removed, list(map(Credit._make, credited))


def move_impressions(connection: Connection, from_id: str, into_id: str) -> None:
    for table in (impressions, credits):
        connection.execute(update(table).filter_by(user_id=from_id).values(user_id=into_id))


def expire_impressions(connection: Connection, before: int, limit: int) -> bool:
    """Delete about `limit` of the lists from before that time. Says whether more are left."""
    expired = select(_log.shown_at).where(_log.shown_at < before).order_by(_log.shown_at)
    first_left = connection.scalar(expired.offset(limit).limit(1))
    for table in (impressions, credits):
        connection.execute(delete(table).where(table.c.shown_at < (first_left or before)))
    return first_left is not None


def _impression(row: Sequence[Any]) -> Impression:
    shown_at, writer, _, new_items, user_id, *group, packed = row
    return Impression(shown_at, writer, user_id, unpack(packed), new_items, Group(*group))
