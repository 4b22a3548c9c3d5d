"""All the ratings, events or items of one moment, in order of id."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import BigInteger, ColumnElement, Connection, Table, func, select, text

from siren_model.arrays import Floats, Ints
from siren_service.store.catalogue import Item, page_of_items
from siren_service.store.read_ahead import read_ahead
from siren_service.store.schema.feedback import UNDATED, events, ratings, users
from siren_service.store.sql import gather, given, is_postgres, pack, rows

PAGE = 10_000  # users or items
ROWS_PER_QUERY = 50_000
# Each user's rows are read by key, or every query might scan the whole table.
_BY_KEY = "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off"


class Page(NamedTuple):
    """Some users' rows in any order, as columns: tuples would cost more than the query."""

    user_ids: Sequence[str]  # sorted
    users: Ints  # [rows]: places in `user_ids`
    texts: Sequence[Sequence[str]]  # [columns][rows]
    numbers: Floats  # [columns, rows], with NaN for NULL


def rating_pages(connection: Connection) -> Iterator[Page]:
    """Texts: item id. Numbers: rating, time."""
    row = ratings.c
    return read_ahead(_read(connection, ratings, [row.item_id], [row.rating, row.rated_at]))


def event_pages(connection: Connection) -> Iterator[Page]:
    """Texts: item id, kind, event id. Numbers: time, count, value."""
    row = events.c
    names = [row.item_id, row.kind, row.event_id]
    amounts = [func.nullif(row.occurred_at, UNDATED), row["count"], row.value]
    return read_ahead(_read(connection, events, names, amounts, ~row.deleted))


def all_items(connection: Connection) -> Iterator[Item]:
    """With deleted ones, as unavailable: elsewhere, their ratings would put them back on sale."""
    after = ""
    while page := page_of_items(connection, after, PAGE, deleted_too=True):
        yield from page
        after = page[-1].item_id


def _read(
    connection: Connection,
    table: Table,
    texts: Sequence[ColumnElement[Any]],
    numbers: Sequence[ColumnElement[Any]],
    *conditions: ColumnElement[bool],
) -> Iterator[Page]:
    wanted = given(key=BigInteger, position=BigInteger)
    numbers = [wanted.c.position, *numbers]
    # SQLite would round numbers on their way into JSON, and has no network to save on.
    if is_postgres(connection):
        connection.execute(text(_BY_KEY))
        query = select(*map(gather, texts), pack(*numbers))
    else:
        query = select(*texts, *numbers)
    query = query.join_from(wanted, table, table.c.user_key == wanted.c.key).where(*conditions)
    for user_ids, keys in _groups_of_users(connection):
        places = rows(zip(keys, range(len(keys)), strict=True))
        found: Sequence[Any] = connection.execute(query, places).all()
        if is_postgres(connection):
            columns, values = found[0][:-1], found[0][-1].reshape(-1, len(numbers)).T
        else:
            columns = list(zip(*found, strict=True))
            columns, values = columns[: len(texts)], np.array(columns[len(texts) :], np.float64)
        if values.size:
            yield Page(user_ids, values[0].astype(np.int32), columns, values[1:])


def _groups_of_users(connection: Connection) -> Iterator[tuple[Sequence[str], Sequence[int]]]:
    """Their ids and keys. A user has no more rows than writes, which bounds a group's rows."""
    query, after = select(*users.c["id", "key", "writes"]).order_by(users.c.id).limit(PAGE), ""
    while page := connection.execute(query.where(users.c.id > after)).all():
        user_ids, keys, writes = zip(*page, strict=True)
        ends = np.flatnonzero(np.diff(np.cumsum(writes) // ROWS_PER_QUERY)) + 1
        for start, end in zip([0, *ends], [*ends, len(page)], strict=True):
            yield user_ids[start:end], keys[start:end]
        after = user_ids[-1]
