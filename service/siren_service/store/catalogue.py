"""Items. A deleted item keeps a row, so that a late rating cannot bring it back."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection

from siren_service.store.sql import execute, execute_with_rows, new_revision

LOGGED_EDITS = 10_000


class Item(NamedTuple):
    item_id: str
    title: str | None
    categories: Sequence[str]
    available: bool


class Edit(NamedTuple):
    serial: int
    item_id: str
    categories: str  # a JSON array
    available: bool


def create_items(connection: Connection, item_ids: Iterable[str]) -> None:
    """Add those that are new, leaving the catalogue's revision alone."""
    execute_with_rows(
        connection,
        "INSERT INTO items (id) SELECT id FROM {given} WHERE true ON CONFLICT DO NOTHING",
        {"id text": sorted(set(item_ids))},
    )


def put_items(connection: Connection, items: Iterable[Item], *, deleted: bool = False) -> int:
    """Create or replace items, the last of a repeated id winning. Returns how many changed."""
    latest = sorted({item.item_id: item for item in items}.values())
    # The row lock lasts until the commit, so serials commit in order and polling misses none.
    serial: int = execute(
        connection, "UPDATE state SET id = id RETURNING catalogue_serial + 1"
    ).scalar_one()
    changed = execute_with_rows(
        connection,
        """INSERT INTO items (id, title, categories, available, deleted, serial)
           SELECT id, title, categories, available, :deleted, :serial FROM {given} WHERE true
           ON CONFLICT (id) DO UPDATE
           SET title = excluded.title, categories = excluded.categories,
               available = excluded.available, deleted = excluded.deleted, serial = excluded.serial
           WHERE (coalesce(items.title, ''), items.categories, items.available, items.deleted)
              <> (coalesce(excluded.title, ''), excluded.categories, excluded.available,
                  excluded.deleted)""",
        {
            "id text": [item.item_id for item in latest],
            "title text": [item.title or None for item in latest],
            "categories text": [orjson.dumps(item.categories).decode() for item in latest],
            "available boolean": [item.available for item in latest],
        },
        deleted=deleted,
        serial=serial,
    ).rowcount
    if changed:
        _replace_revision(connection, serial)
    return changed


def _replace_revision(connection: Connection, serial: int) -> None:
    revision = new_revision()
    for sql in (
        "UPDATE state SET catalogue_serial = :serial, catalogue_revision = :revision",
        "INSERT INTO catalogue_log (serial, revision) VALUES (:serial, :revision)",
        "DELETE FROM catalogue_log WHERE serial < :oldest",
    ):
        execute(connection, sql, serial=serial, revision=revision, oldest=serial - LOGGED_EDITS)


def delete_items(connection: Connection, item_ids: Sequence[str]) -> int:
    """Their ratings stay: they still say what those users like."""
    gone = [Item(item.item_id, None, (), False) for item in get_items(connection, item_ids)]
    return put_items(connection, gone, deleted=True)


def get_items(
    connection: Connection, item_ids: Iterable[str], *, deleted: bool = False
) -> list[Item]:
    rows = execute_with_rows(
        connection,
        f"""SELECT items.id, title, categories, available
            FROM {{given}} JOIN items ON items.id = given.id
            WHERE {"deleted" if deleted else "NOT deleted"}""",
        {"id text": list(dict.fromkeys(item_ids))},
    )
    return _items(rows.all())


def page_of_items(
    connection: Connection, after: str, limit: int, search: str = "", *, deleted_too: bool = False
) -> list[Item]:
    """In order of id; `search` is part of a title, or a whole id."""
    # `lower` knows only ASCII in SQLite, and in Postgres with the C locale.
    letters = {c.upper(): c for c in search.lower() if not c.isascii() and len(c.upper()) == 1}
    title = "lower(translate(title, :capitals, :small))" if letters else "lower(title)"
    matching = f"AND (id = :search OR {title} LIKE :pattern ESCAPE '!')"
    literal = search.replace("!", "!!").replace("%", "!%").replace("_", "!_")
    rows = execute(
        connection,
        f"""SELECT id, title, categories, available FROM items
            WHERE id > :after {"AND NOT deleted" * (not deleted_too)} {matching * bool(search)}
            ORDER BY id LIMIT :limit""",
        after=after,
        limit=limit,
        search=search,
        pattern=f"%{literal.lower()}%",
        capitals="".join(letters),
        small="".join(letters.values()),
    )
    return _items(rows.all())


def available_ids(connection: Connection, limit: int) -> Sequence[str]:
    sql = "SELECT id FROM items WHERE available ORDER BY id LIMIT :limit"
    return execute(connection, sql, limit=limit).scalars().all()


def is_ancestor(connection: Connection, serial: int, revision: int) -> bool:
    """Whether the catalogue grew from that revision, which after a restore it may not have."""
    sql = "SELECT revision FROM catalogue_log WHERE serial = :serial"
    return serial == 0 or execute(connection, sql, serial=serial).scalar() == revision


def edits_after(connection: Connection, serial: int, item_id: str, limit: int) -> list[Edit]:
    rows = execute(
        connection,
        """SELECT serial, id, categories, available FROM items
           WHERE serial IS NOT NULL AND (serial, id) > (:serial, :id)
           ORDER BY serial, id LIMIT :limit""",
        serial=serial,
        id=item_id,
        limit=limit,
    )
    return list(map(Edit._make, rows.all()))


def _items(rows: Iterable[Any]) -> list[Item]:
    return [Item(id_, title, orjson.loads(names), bool(on)) for id_, title, names, on in rows]
