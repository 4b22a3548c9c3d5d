"""An operator's changes of model, shared by the command line and the admin routes."""

from siren_service.errors import Conflict
from siren_service.retrain.bundles import Bundles
from siren_service.store import runs
from siren_service.store.database import Database
from siren_service.store.schema import runs as schema


def activate(database: Database, bundles: Bundles, version: str) -> str:
    """Any kept model, also one that the gate refused. Any but the newest is then held."""
    with database.read() as connection:
        run = runs.get_run(connection, version)
        passed = schema.runs.c.outcome.in_(("published", "held"))
        newer = runs.find_runs(connection, schema.runs.c.number > run.number, passed, limit=1)
    if run.has_bundle and not bundles.loadable(version):
        raise Conflict(f"the bundle of {version} is missing or damaged")
    with database.write() as connection:
        runs.activate(connection, version, hold=bool(newer))
    return version


def roll_back(database: Database, bundles: Bundles) -> str:
    """To the model that served before this one, which is then held."""
    with database.read() as connection:
        earlier = runs.earlier_models(connection)
    for run in earlier:
        if bundles.loadable(run.version):
            with database.write() as connection:
                runs.activate(connection, run.version, hold=True)
            return run.version
    raise Conflict("there is no earlier model to roll back to")
