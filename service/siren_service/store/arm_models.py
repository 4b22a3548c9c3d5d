"""The arms of experiments that have a model of their own. An arm is named "experiment/arm"."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, select, update

from siren_service.errors import Conflict
from siren_service.store import runs
from siren_service.store.schema.runs import arm_models
from siren_service.store.sql import clock
from siren_service.store.state import lock_state


def add_arm_model(
    connection: Connection, name: str, recipe: str | None, options: Sequence[str]
) -> None:
    """From the next retrain on, it is trained with these settings on top of the site's."""
    options = _joined(recipe, options)
    lock_state(connection)
    if arm_options(connection).get(name) != options:
        remove_arm_model(connection, name)
        connection.execute(insert(arm_models).values(name=name, options=options, added_at=clock()))


def remove_arm_model(connection: Connection, name: str) -> None:
    """The next retrain prunes its bundle."""
    connection.execute(delete(arm_models).where(arm_models.c.name == name))


def adopt_arm_model(
    connection: Connection, name: str, recipe: str | None, options: Sequence[str]
) -> None:
    """Later retrains use its settings. If it still has a model, that becomes the site's now."""
    lock_state(connection)
    if version := arm_versions(connection).get(name):
        runs.update_run(connection, version, arm=None)
        runs.activate(connection, version, hold=False)
    elif active := runs.active_run(connection):
        adopted = [*active.overriding_options, *_joined(recipe, options)]
        runs.update_run(connection, active.version, overrides={"options": adopted, "over": None})
    else:
        raise Conflict("the site has no model yet: train one before adopting an arm's settings")


def arm_options(connection: Connection) -> dict[str, list[str]]:
    query = select(arm_models.c.name, arm_models.c.options).order_by(arm_models.c.name)
    return dict(map(tuple, connection.execute(query)))


def arm_versions(connection: Connection) -> dict[str, str | None]:
    """The model that each arm serves, which is None until one has passed the gate."""
    return dict(map(tuple, connection.execute(select(arm_models.c.name, arm_models.c.version))))


def publish_arm_model(connection: Connection, name: str, version: str) -> None:
    """Does nothing if the arm was removed or replaced while its model was being trained."""
    started_at = runs.get_run(connection, version).started_at
    unchanged = (arm_models.c.name == name) & (arm_models.c.added_at <= started_at)
    connection.execute(update(arm_models).where(unchanged).values(version=version))


def _joined(recipe: str | None, options: Sequence[str]) -> list[str]:
    return [f"recipe={recipe}", *options] if recipe else list(options)
