"""What a worker reads to follow the catalogue."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, select, tuple_

from siren_model.data.text import ItemText
from siren_service.attributes import AttributeType
from siren_service.store.catalogue import read_stored
from siren_service.store.schema.catalogue import items

# An item as its last edit left it: serial, id, categories (JSON), available, attributes (JSON)
# and text serial.
type Edit = tuple[int, str, str, bool, str, int]

_EDITS = (
    select(*items.c["serial", "id", "categories", "available", "attributes", "text_serial"])
    .where(items.c.serial.is_not(None))
    .where(tuple_(items.c.serial, items.c.id) > tuple_(bindparam("serial"), bindparam("id")))
    .order_by(items.c.serial, items.c.id)
    .limit(bindparam("limit"))
)


def edits_after(connection: Connection, serial: int, item_id: str, limit: int) -> Sequence[Edit]:
    """In order of serial and id."""
    found: Any = connection.execute(_EDITS, {"serial": serial, "id": item_id, "limit": limit})
    edits: Sequence[Edit] = found.all()
    return edits


def texts_of(
    connection: Connection, item_ids: Iterable[str], types: Mapping[str, AttributeType]
) -> tuple[int, dict[str, ItemText]]:
    """The latest serial at which one of these items' texts changed, and the texts."""
    found = read_stored(connection, item_ids)
    serial = max((stored.text_serial for stored in found.values()), default=0)
    return serial, {item_id: stored.item.text(types) for item_id, stored in found.items()}
