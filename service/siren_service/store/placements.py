"""List options saved under a name. A change moves the catalogue's revision, so workers see it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select

from siren_service.errors import Conflict
from siren_service.store.revisions import PLACEMENTS, Field, advance, lock_head
from siren_service.store.schema.catalogue import placements
from siren_service.store.state import read_state

MOST_PLACEMENTS = 200


class Placement(NamedTuple):
    name: str
    options: dict[str, Any]
    updated_at: int


def read_placements(connection: Connection) -> list[Placement]:
    rows = connection.execute(select(placements).order_by(placements.c.name))
    return list(map(Placement._make, rows))


def get_placement(connection: Connection, name: str) -> Placement | None:
    row = connection.execute(select(placements).where(placements.c.name == name)).first()
    return Placement._make(row) if row else None


def put_placement(connection: Connection, name: str, options: Mapping[str, Any]) -> Placement:
    head = lock_head(connection)
    connection.execute(delete(placements).where(placements.c.name == name))
    if connection.scalars(select(func.count()).select_from(placements)).one() >= MOST_PLACEMENTS:
        raise Conflict(f"there are {MOST_PLACEMENTS} placements, which is the limit: delete one")
    placement = Placement(name, dict(options), read_state(connection).now)
    connection.execute(insert(placements), placement._asdict())
    advance(connection, head, {PLACEMENTS: Field()})
    return placement


def delete_placement(connection: Connection, name: str) -> bool:
    """Whether there was one."""
    head = lock_head(connection)
    deleted = connection.execute(delete(placements).where(placements.c.name == name)).rowcount
    if deleted:
        advance(connection, head, {PLACEMENTS: Field()})
    return bool(deleted)
