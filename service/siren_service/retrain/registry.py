"""An operator's changes of model, shared by the command line and the admin routes."""

from siren_service.errors import Conflict
from siren_service.retrain.bundles import Bundles
from siren_service.store import runs
from siren_service.store.database import Database
from siren_service.store.state import lock_state, read_state


def activate(database: Database, bundles: Bundles, version: str) -> None:
    """Any kept model, also one that the gate refused. Any but the newest is then held."""
    with database.read() as connection:
        run = runs.get_run(connection, version)
    if run.has_bundle and not bundles.loadable(version):
        raise Conflict(f"the bundle of {version} is missing or damaged")
    with database.write() as connection:
        lock_state(connection)
        runs.activate(connection, version, hold=run.number < runs.newest_passed(connection))


def roll_back(database: Database, bundles: Bundles, to: str | None = None) -> None:
    """To the model that served before this one, which is then held.

    With `to`, only if that is the one, so that two operators at once go back a single step.
    """
    with database.read() as connection:
        active, earlier = read_state(connection).active_model, runs.earlier_models(connection)
    if to and to == active:
        raise Conflict(f"{to} is the active model already")
    target = next((run.version for run in earlier if bundles.loadable(run.version)), None)
    if not (active and target):
        raise Conflict("there is no earlier model to roll back to")
    if to and to != target:
        raise Conflict(f"a rollback would now serve {target}, and not {to}")
    with database.write() as connection:
        if lock_state(connection).active_model != active:
            raise Conflict("the active model has just been changed by someone else")
        runs.update_run(connection, active, rolled_back=True)
        runs.activate(connection, target, hold=True)
