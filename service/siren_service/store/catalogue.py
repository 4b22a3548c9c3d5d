"""Items. A deleted item keeps a row, so that a late rating cannot bring it back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, Executable, exists, func, select, true

from siren_model.data.text import ItemText
from siren_service.attributes import ITEM_BYTES, AttributeType
from siren_service.errors import FieldError, NotFound
from siren_service.store.item_changes import Change, Changes
from siren_service.store.item_changes import Item as Item
from siren_service.store.revisions import (
    TEXT,
    Head,
    advance,
    lock_head,
    read_head,
)
from siren_service.store.schema.catalogue import items
from siren_service.store.search import index_titles
from siren_service.store.sql import built_once, given, rows, upsert

TEXTS_PER_QUERY = 10_000

_DETAILS = ("title", "categories", "available", "description", "attributes")
_SELECT_ITEMS = select(items.c.id, *items.c[_DETAILS])
_IDS = given(id=items.c.id.type)
_BY_ID = _IDS.join(items, items.c.id == _IDS.c.id)
_STORED = _SELECT_ITEMS.add_columns(*items.c["deleted", "serial", "text_serial"]).select_from(
    _BY_ID
)
_TITLES = select(*items.c["id", "title", "categories"]).select_from(_BY_ID)


class Title(NamedTuple):
    title: str | None
    categories: list[str]


class StoredItem(NamedTuple):
    item: Item
    is_deleted: bool
    is_edited: bool  # an item that was only ever rated is not
    text_serial: int


def create_items(connection: Connection, item_ids: Iterable[str]) -> None:
    """Add those that are new, leaving the catalogue's revision alone."""
    connection.execute(_creating_items(connection), rows(zip(set(item_ids))))


@built_once
def _creating_items(connection: Connection) -> Executable:
    # ON CONFLICT alone would wait for any transaction that is editing one of the items.
    unknown = select(_IDS).where(~exists().where(items.c.id == _IDS.c.id))
    statement = upsert(connection, items).from_select(["id"], unknown.order_by(_IDS.c.id))
    return statement.on_conflict_do_nothing()


def edit_items(
    connection: Connection,
    edits: Iterable[Mapping[str, Any]],
    *,
    replace: bool = False,
    create: bool = True,
    revive: bool = True,
    types: Mapping[str, AttributeType] | None = None,
) -> int:
    """Apply edits in order, and return how many items changed.

    An edit has `item_id` and some fields of Item. Attributes are merged by name, and None removes
    one. With `replace`, all that an edit leaves out is cleared, except availability.
    Without `create`, an unknown or deleted item raises NotFound. Without `revive`, a deleted item
    that an edit calls unavailable stays deleted. `types` are for attributes that are new.
    """
    edits, head = list(edits), lock_head(connection)
    stored = read_stored(connection, [edit["item_id"] for edit in edits])
    changes: dict[str, Change] = {}
    for edit in edits:
        item_id = edit["item_id"]
        change = changes.get(item_id)
        if change is None:
            found = stored.get(item_id)
            if found and not found.is_deleted:
                change = Change(found.item, found.item, is_new=not found.is_edited)
            elif not create:
                raise NotFound(f"there is no item {item_id!r}")
            elif found and not revive and edit.get("available") is False:
                continue
            else:
                change = Change(Item(item_id), Item(item_id), is_new=True)
        after = change.after.edited(edit, replace=replace)
        changes[item_id] = Change(change.before, after, change.is_new)
    return _write(connection, head, Changes(head, list(changes.values()), types or {}))


def put_items(connection: Connection, whole: Iterable[Item]) -> int:
    """Create or replace items, the last of a repeated id winning. Returns how many changed."""
    return edit_items(connection, (item._asdict() for item in whole), replace=True)


def delete_items(connection: Connection, item_ids: Sequence[str]) -> int:
    """Their ratings stay: they still say what those users like."""
    head = lock_head(connection)
    changes = [
        Change(item, Item(item.item_id, available=False), is_new=True)
        for item in get_items(connection, item_ids)
    ]
    return _write(connection, head, Changes(head, changes, {}), deleted=True)


def _write(connection: Connection, head: Head, changes: Changes, *, deleted: bool = False) -> int:
    changed = sorted(changes.items, key=lambda item: item.item_id)  # the order of locks
    if not changed:
        return 0
    serial = head.serial + 1
    values = (
        (
            item.item_id,
            item.title,
            orjson.dumps(item.categories).decode(),
            item.available,
            item.description,
            _attributes_json(item),
            deleted,
            serial,
            serial if item.item_id in changes.new_texts else 0,
        )
        for item in changed
    )
    connection.execute(_upsert_items(connection), rows(values))
    if changes.titles:
        index_titles(connection, changes.titles)
    advance(connection, head, changes.fields, changes.dropped)
    return len(changed)


def _upsert_items(connection: Connection) -> Executable:
    """A `text_serial` of 0 keeps the stored one."""
    names = ("id", *_DETAILS, "deleted", "serial", "text_serial")
    source = given(**{name: items.c[name].type for name in names})
    statement = upsert(connection, items).from_select(names, select(source).where(true()))
    new = statement.excluded
    text_serial = func.coalesce(func.nullif(new.text_serial, 0), items.c.text_serial)
    values = {name: new[name] for name in names[1:]} | {"text_serial": text_serial}
    return statement.on_conflict_do_update(index_elements=["id"], set_=values)


def _attributes_json(item: Item) -> str:
    encoded = orjson.dumps(item.attributes)
    if len(encoded) > ITEM_BYTES:
        message = f"those of item {item.item_id!r} would take over {ITEM_BYTES:,} bytes as JSON"
        raise FieldError("attributes", message)
    return encoded.decode()


def get_items(connection: Connection, item_ids: Iterable[str]) -> list[Item]:
    """In the order given, without those that are unknown or deleted."""
    wanted = dict.fromkeys(item_ids)
    found = filter(None, map(read_stored(connection, wanted).get, wanted))
    return [stored.item for stored in found if not stored.is_deleted]


def require_item(connection: Connection, item_id: str) -> Item:
    for item in get_items(connection, [item_id]):
        return item
    raise NotFound(f"there is no item {item_id!r}")


def get_titles(connection: Connection, item_ids: Iterable[str]) -> dict[str, Title]:
    """For lists, which do not show descriptions or attributes."""
    found = connection.execute(_TITLES, rows(zip(set(item_ids))))
    return {item_id: Title(title, orjson.loads(names)) for item_id, title, names in found}


def page_of_items(
    connection: Connection, after: str, limit: int, *, deleted_too: bool = False
) -> list[Item]:
    """In order of id."""
    query = _SELECT_ITEMS.where(items.c.id > after).order_by(items.c.id).limit(limit)
    found = connection.execute(query if deleted_too else query.where(~items.c.deleted))
    return [_item(*row) for row in found.all()]


def page_of_ids(connection: Connection, after: str, limit: int) -> list[str]:
    query = select(items.c.id).where(items.c.id > after, ~items.c.deleted)
    return list(connection.scalars(query.order_by(items.c.id).limit(limit)))


def available_ids(connection: Connection, limit: int) -> Sequence[str]:
    query = select(items.c.id).where(items.c.available).order_by(items.c.id).limit(limit)
    return connection.scalars(query).all()


def attribute_types(connection: Connection) -> dict[str, AttributeType]:
    """Of the attributes that some item has."""
    fields = sorted(read_head(connection).fields.items())
    return {name: field.type for name, field in fields if field.type and field.total}


def read_texts(connection: Connection) -> dict[str, ItemText]:
    """What the model reads, for each item that has some."""
    texts: dict[str, ItemText] = {}
    types, after = attribute_types(connection), ""
    while page := page_of_items(connection, after, TEXTS_PER_QUERY):
        texts |= {item.item_id: text for item in page if any(text := item.text(types))}
        after = page[-1].item_id
    return texts


def count_text_changes(connection: Connection) -> int:
    """Grows by one whenever what the model reads of an item changes. A price is no part of that."""
    return read_head(connection).field(TEXT).total


def read_stored(connection: Connection, item_ids: Iterable[str]) -> dict[str, StoredItem]:
    found = connection.execute(_STORED, rows(zip(dict.fromkeys(item_ids)))).all()
    return {
        row[0]: StoredItem(_item(*row[:6]), row[6], row[7] is not None, row[8]) for row in found
    }


def _item(
    item_id: str,
    title: str | None,
    categories: str,
    available: bool,
    description: str | None,
    attributes: str,
) -> Item:
    return Item(
        item_id,
        title,
        orjson.loads(categories),
        available,
        description,
        orjson.loads(attributes),
    )
