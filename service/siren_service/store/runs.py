"""The registry: every training run, and which one's model is active."""

import secrets
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, insert, select, update

from siren_service.errors import Conflict, NotFound
from siren_service.store.schema.runs import runs
from siren_service.store.sql import execute, to_datetime
from siren_service.store.state import lock_state, read_state, update_state

# "held" passed the gate while an operator was holding another model.
Outcome = Literal["running", "published", "held", "refused", "skipped", "failed"]


class Run(NamedTuple):
    number: int
    version: str
    started_at: int
    seconds: float | None
    trigger: str
    recipe: str
    outcome: Outcome
    reason: str
    basis: str  # stands for the scale, the settings, the release and the ratings
    writes: int  # the store's count of changed ratings when the run began
    summary: dict[str, Any] | None  # the bundle's manifest, less its files
    has_bundle: bool
    activated_at: int | None


def find_runs(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Run]:
    """The newest first."""
    query = select(runs).where(*conditions).order_by(runs.c.number.desc()).limit(limit)
    return list(map(Run._make, connection.execute(query)))


def get_run(connection: Connection, version: str) -> Run:
    for run in find_runs(connection, runs.c.version == version):
        return run
    raise NotFound(f"there is no model {version!r}")


def active_run(connection: Connection) -> Run | None:
    version = read_state(connection).active_model
    return get_run(connection, version) if version else None


def last_finished_run(connection: Connection) -> Run | None:
    return next(iter(find_runs(connection, runs.c.outcome != "running", limit=1)), None)


def setbacks_in_a_row(connection: Connection) -> int:
    """Runs refused or failed since the last that was neither, or that an operator accepted."""
    count: int = execute(
        connection,
        """SELECT count(*) FROM runs WHERE outcome IN ('refused', 'failed') AND number > (
               SELECT coalesce(max(number), 0) FROM runs
               WHERE outcome IN ('published', 'held', 'skipped') OR activated_at IS NOT NULL)""",
    ).scalar_one()
    return count


def earlier_models(connection: Connection) -> list[Run]:
    """Those that served before the active one and are still kept, the newest first."""
    active = active_run(connection)
    if active is None:
        return []
    served = runs.c.activated_at.is_not(None)
    return find_runs(connection, runs.c.number < active.number, runs.c.has_bundle, served)


def start_run(connection: Connection, **facts: Any) -> str:
    """Call with the retrain lock held: any run still marked as running has then died."""
    now = lock_state(connection).now
    connection.execute(
        update(runs)
        .where(runs.c.outcome == "running")
        .values(outcome="failed", reason="the process was killed before it finished")
    )
    version = f"{to_datetime(now):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
    connection.execute(
        insert(runs).values(version=version, started_at=now, outcome="running", **facts)
    )
    return version


def update_run(connection: Connection, version: str, **facts: Any) -> None:
    connection.execute(update(runs).where(runs.c.version == version).values(facts))


def activate(connection: Connection, version: str, *, hold: bool) -> None:
    now = lock_state(connection).now
    if not get_run(connection, version).has_bundle:
        raise Conflict(f"run {version} has no bundle: it made none, or it was pruned")
    update_state(connection, active_model=version, held=hold)
    update_run(connection, version, activated_at=now)
    execute(connection, "UPDATE trending SET due_at = 0")  # the model brings its own half-life


def release_hold(connection: Connection) -> None:
    update_state(connection, held=False)


def retire_old_bundles(connection: Connection, keep: int) -> None:
    """Keep the active model, the newest that served, and the newest candidate that did not."""
    active = lock_state(connection).active_model
    bundled = find_runs(connection, runs.c.has_bundle)
    served = [run for run in bundled if run.activated_at]
    unserved = [run for run in bundled if not run.activated_at]
    for run in served[keep:] + unserved[1:]:
        if run.version != active:
            update_run(connection, run.version, has_bundle=False)


def discarded(connection: Connection, versions: list[str]) -> list[str]:
    """Which of these folders to delete. One that this database never made is not its to delete."""
    unwanted = (~runs.c.has_bundle, runs.c.outcome != "running")
    return [run.version for run in find_runs(connection, runs.c.version.in_(versions), *unwanted)]
