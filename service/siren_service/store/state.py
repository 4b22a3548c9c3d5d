"""The single row that says what is current."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, update

from siren_model.data.scale import Scale
from siren_service.store.schema import state as schema
from siren_service.store.sql import execute


class State(NamedTuple):
    now: int
    catalogue_revision: int
    catalogue_serial: int
    trending_revision: int
    active_model: str | None
    held: bool  # an operator chose the active model, and retrains leave it alone
    scale: Scale | None


def read_state(connection: Connection) -> State:
    now, revision, serial, trending, model, held, *scale = execute(
        connection,
        """SELECT {clock}, catalogue_revision, catalogue_serial, trending_revision,
                  active_model, held, scale_low, scale_high, like_above
           FROM state""",
    ).one()
    stored = None if None in scale else Scale(*scale)
    return State(now, revision, serial, trending, model, bool(held), stored)


def update_state(connection: Connection, **values: Any) -> None:
    connection.execute(update(schema.state).values(values))


def lock_state(connection: Connection) -> State:
    update_state(connection, id=1)
    return read_state(connection)


def store_scale(connection: Connection, scale: Scale) -> None:
    update_state(
        connection, scale_low=scale.low, scale_high=scale.high, like_above=scale.like_above
    )
