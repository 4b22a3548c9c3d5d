"""How workers learn what changed in the catalogue.

Every transaction that changes it takes the next serial and a new random revision. Each field that
it changed takes that revision too, so a cache can tell a new price from a new title.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, Text, bindparam, delete, insert, select, true, update

from siren_service.attributes import AttributeType
from siren_service.store.schema.catalogue import catalogue_fields, catalogue_log
from siren_service.store.schema.state import state
from siren_service.store.sql import given, new_revision, rows

LOGGED_REVISIONS = 100_000

# Fields other than attributes. The brackets keep them apart from those.
AVAILABLE = "available"  # it also changes when an item is added
CATEGORIES = "categories"
TITLE = "title"
TEXT = "(text)"  # all that the model reads
PLACEMENTS = "(placements)"


class Field(NamedTuple):
    type: AttributeType | None = None  # None if it is not an attribute
    total: int = 0  # the items that have the attribute; for TEXT, all changes so far
    revision: int = 0


class Head(NamedTuple):
    """The catalogue at one moment."""

    serial: int
    revision: int
    fields: dict[str, Field]

    @property
    def types(self) -> dict[str, AttributeType]:
        return {name: field.type for name, field in self.fields.items() if field.type}

    def field(self, name: str) -> Field:
        return self.fields.get(name, Field())

    def changed_since(self, earlier: Head) -> set[str]:
        names = {name for name in self.fields if self.field(name) != earlier.field(name)}
        # Categories that an earlier release stored have no field.
        return names if earlier.serial else names | {CATEGORIES}


EMPTY = Head(0, 0, {})

_HEAD = select(
    select(catalogue_log.c.revision)
    .where(catalogue_log.c.serial == bindparam("serial"))
    .scalar_subquery(),
    state.c.catalogue_serial,
    state.c.catalogue_revision,
    catalogue_fields,
).select_from(state.outerjoin(catalogue_fields, true()))
_DELETE_FIELDS = delete(catalogue_fields).where(
    catalogue_fields.c.name.in_(select(given(name=Text)))
)
_INSERT_FIELDS = insert(catalogue_fields).from_select(
    list(catalogue_fields.c),
    select(given(name=Text, type=Text, total=BigInteger, revision=BigInteger)),
)


def read_head(connection: Connection) -> Head:
    return read_head_since(connection, EMPTY)[0]


def read_head_since(connection: Connection, earlier: Head) -> tuple[Head, bool]:
    """Also says whether the catalogue grew from `earlier`. After a restore it may not have."""
    found = connection.execute(_HEAD, {"serial": earlier.serial}).all()
    logged, serial, revision = found[0][:3]
    fields = {name: Field(*field) for _, _, _, name, *field in found if name}
    return Head(serial, revision, fields), not earlier.serial or logged == earlier.revision


def lock_head(connection: Connection) -> Head:
    """The lock lasts until the commit, so serials commit in order and a follower misses none."""
    connection.execute(update(state).values(id=state.c.id))
    return read_head(connection)


def advance(
    connection: Connection, head: Head, changed: Mapping[str, Field], dropped: Collection[str] = ()
) -> None:
    """Record the transaction that follows `head`, which `lock_head` gave."""
    serial, revision = head.serial + 1, new_revision()
    connection.execute(update(state), {"catalogue_serial": serial, "catalogue_revision": revision})
    connection.execute(insert(catalogue_log), {"serial": serial, "revision": revision})
    if serial % 100 == 0:
        oldest = serial - LOGGED_REVISIONS
        connection.execute(delete(catalogue_log).where(catalogue_log.c.serial < oldest))
    replaced = [(name,) for name in (*changed, *dropped)]
    connection.execute(_DELETE_FIELDS, rows(replaced))
    values = [(name, field.type, field.total, revision) for name, field in changed.items()]
    connection.execute(_INSERT_FIELDS, rows(values))
