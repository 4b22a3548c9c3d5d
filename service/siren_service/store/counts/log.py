"""The stored counts: a checkpoint, and a log of the steps since."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, case, delete, func, insert, select

from siren_service.store.counts.records import Record
from siren_service.store.schema.counts import counts_checkpoint, counts_log
from siren_service.store.sql import new_revision

STEPS_PER_QUERY = 20
STEPS_KEPT = 60  # behind a checkpoint, for workers that are a little late


class Place(NamedTuple):
    """In the log. The revision is random, because a restore makes serials repeat."""

    serial: int = 0
    revision: int = 0


def read_steps(connection: Connection, place: Place) -> list[tuple[Place, Record]] | None:
    """Some of those after that place. None if the log does not go through it."""
    log = counts_log.c
    query = select(log.serial, log.revision, case((log.serial > place.serial, log.step)))
    query = query.where(log.serial >= place.serial).order_by(log.serial).limit(1 + STEPS_PER_QUERY)
    found = connection.execute(query).all()
    if not found or found[0][:2] != place:
        return None
    return [
        (Place(serial, revision), Record.from_bytes(step)) for serial, revision, step in found[1:]
    ]


def read_part(connection: Connection, part: int) -> tuple[Place, int, Record] | None:
    """With the checkpoint's place, and how many parts it has."""
    row = connection.execute(select(counts_checkpoint).filter_by(part=part)).first()
    if row is None:
        return None
    return Place(row.serial, row.revision), row.parts, Record.from_bytes(row.counts)


def read_checkpoint_size(connection: Connection) -> tuple[int, int]:
    """How many parts it has, and how many steps follow it."""
    newest = select(func.max(counts_log.c.serial)).scalar_subquery()
    query = select(counts_checkpoint.c.parts, newest - counts_checkpoint.c.serial)
    parts, steps = connection.execute(query.where(counts_checkpoint.c.part == 0)).one()
    return parts, steps


def append_step(connection: Connection, serial: int, step: Record) -> None:
    entry = {"serial": serial, "revision": new_revision(), "step": step.to_bytes()}
    connection.execute(insert(counts_log).values(entry))


def write_checkpoint(connection: Connection, place: Place, parts: Sequence[Record]) -> None:
    connection.execute(delete(counts_checkpoint))
    for number, part in enumerate(parts):
        row = {"part": number, "parts": len(parts), "counts": part.to_bytes()}
        connection.execute(insert(counts_checkpoint).values(row | place._asdict()))
    connection.execute(delete(counts_log).where(counts_log.c.serial < place.serial - STEPS_KEPT))


def start_anew(connection: Connection, serial: int, parts: Sequence[Record]) -> None:
    """No worker's place is in the new log, so each loads the checkpoint."""
    place = Place(serial, new_revision())
    connection.execute(delete(counts_log))
    connection.execute(insert(counts_log).values(place._asdict()))
    write_checkpoint(connection, place, parts)
