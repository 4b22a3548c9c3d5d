"""All the ratings, events or items of one moment, in order of id."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Select, func, literal, select

from siren_service.store.catalogue import Item, page_of_items
from siren_service.store.events import ORDER
from siren_service.store.schema.feedback import UNDATED, events, ratings, users

PAGE = 10_000


def rating_pages(connection: Connection) -> Iterator[Sequence[Any]]:
    """Rows of user id, item id, rating and time."""
    query = select(users.c.id, *ratings.c["item_id", "rating", "rated_at"])
    query = query.join(ratings, ratings.c.user_key == users.c.key)
    return _pages(connection, query.order_by(users.c.id, ratings.c.item_id))


def event_pages(connection: Connection) -> Iterator[Sequence[Any]]:
    """Rows of user id, item id, kind, time, count, value and event id."""
    time = func.nullif(events.c.occurred_at, literal(UNDATED))
    query = select(users.c.id, *events.c["item_id", "kind"], time)
    query = query.add_columns(*events.c["count", "value", "event_id"])
    query = query.join(events, events.c.user_key == users.c.key).where(~events.c.deleted)
    return _pages(connection, query.order_by(users.c.id, *ORDER))


def all_items(connection: Connection) -> Iterator[Item]:
    """With deleted ones, as unavailable: elsewhere, their ratings would put them back on sale."""
    after = ""
    while page := page_of_items(connection, after, PAGE, deleted_too=True):
        yield from page
        after = page[-1].item_id


def _pages(connection: Connection, query: Select[*tuple[Any, ...]]) -> Iterator[Sequence[Any]]:
    return connection.execute(query.execution_options(yield_per=PAGE)).partitions()
