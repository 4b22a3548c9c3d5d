"""The single row that says what is current."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, select, update

from siren_model.data.scale import Scale
from siren_service.store.schema.state import state
from siren_service.store.sql import clock


class State(NamedTuple):
    now: int
    catalogue_revision: int
    catalogue_serial: int
    active_model: str | None
    held: bool  # an operator chose the active model, and retrains leave it alone
    scale: Scale | None


_READ = select(clock(), *state.c[(*State._fields[1:-1], "scale_low", "scale_high", "like_above")])


def read_state(connection: Connection) -> State:
    *fields, low, high, like_above = connection.execute(_READ).one()
    return State._make([*fields, None if low is None else Scale(low, high, like_above)])


def update_state(connection: Connection, **values: Any) -> None:
    connection.execute(update(state).values(values))


def lock_state(connection: Connection) -> State:
    update_state(connection, id=1)
    return read_state(connection)


def store_scale(connection: Connection, scale: Scale) -> None:
    update_state(
        connection, scale_low=scale.low, scale_high=scale.high, like_above=scale.like_above
    )
