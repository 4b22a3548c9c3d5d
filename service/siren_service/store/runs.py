"""The registry: every training run, and which one's model is active."""

import secrets
from typing import Any, Literal, NamedTuple, TypedDict

from sqlalchemy import ColumnElement, Connection, exists, func, insert, select, update

from siren_service.errors import Conflict, NotFound
from siren_service.store.locks import try_lock
from siren_service.store.schema.runs import arm_models, runs
from siren_service.store.sql import clock, to_datetime
from siren_service.store.state import lock_state, read_state, update_state

RETRAIN_LOCK = "retrain"  # a run holds it from before it is recorded until after it has finished

# "held" passed the gate, but an operator had chosen another model.
Outcome = Literal["running", "published", "held", "refused", "skipped", "failed"]

_OF_SITE = runs.c.arm.is_(None)
_RUNNING = runs.c.outcome == "running"


class Overrides(TypedDict):
    """An arm's training settings. Once its model is adopted, each retrain hands them on."""

    options: list[str]
    # SIREN_RECIPE and SIREN_OPTIONS at the time: changing those ends the overrides. None if the
    # arm was adopted without a model, so that nothing has been trained with them yet.
    over: str | None


class Run(NamedTuple):
    number: int
    version: str
    started_at: int
    seconds: float | None
    trigger: str
    recipe: str
    outcome: Outcome
    reason: str
    fingerprint: str  # stands for the scale, the settings, the release and the data
    writes: int  # the store's count of changes to ratings and events when the run began
    summary: dict[str, Any] | None  # the bundle's manifest, less its files
    has_bundle: bool
    activated_at: int | None  # the last time that it became the site's model
    finished_at: int | None
    text_changes: int  # as `writes`, for the catalogue's text
    rolled_back: bool  # an operator turned away from it, so no rollback returns to it
    arm: str | None  # None for the site's own model
    overrides: Overrides | None

    @property
    def overriding_options(self) -> list[str]:
        return self.overrides["options"] if self.overrides else []


def find_runs(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Run]:
    """The newest first."""
    query = select(runs).where(*conditions).order_by(runs.c.number.desc()).limit(limit)
    return list(map(Run._make, connection.execute(query)))


def _newest(connection: Connection, *conditions: ColumnElement[bool]) -> Run | None:
    return next(iter(find_runs(connection, *conditions, limit=1)), None)


def _of(arm: str | None) -> ColumnElement[bool]:
    """The site's runs, or an arm's. An earlier experiment may have used the arm's name."""
    if arm is None:
        return _OF_SITE
    added_at = select(arm_models.c.added_at).where(arm_models.c.name == arm).scalar_subquery()
    return (runs.c.arm == arm) & (runs.c.started_at >= added_at)


def get_run(connection: Connection, version: str) -> Run:
    if run := _newest(connection, runs.c.version == version):
        return run
    raise NotFound(f"there is no model {version!r}")


def active_run(connection: Connection) -> Run | None:
    version = read_state(connection).active_model
    return get_run(connection, version) if version else None


def last_run(connection: Connection, arm: str | None = None) -> Run | None:
    return _newest(connection, _of(arm))


def last_finished_run(connection: Connection, arm: str | None = None) -> Run | None:
    return _newest(connection, _of(arm), ~_RUNNING)


def newest_passed(connection: Connection) -> int:
    """The number of the site's newest run that passed the gate, or 0."""
    run = _newest(connection, _OF_SITE, runs.c.outcome.in_(("published", "held")))
    return run.number if run else 0


def setbacks_in_a_row(connection: Connection, arm: str | None = None) -> int:
    """Runs refused or failed since the last that was neither, or that an operator accepted."""
    accepted = runs.c.outcome.in_(("published", "held", "skipped"))
    last = _newest(connection, _of(arm), accepted | runs.c.activated_at.is_not(None))
    setbacks = select(func.count()).where(
        _of(arm),
        runs.c.outcome.in_(("refused", "failed")),
        runs.c.number > (last.number if last else 0),
    )
    return connection.execute(setbacks).scalar_one()


def _served(connection: Connection) -> list[Run]:
    """The kept models that have been the site's, from the one that was so last."""
    kept = find_runs(connection, runs.c.has_bundle, runs.c.activated_at.is_not(None))
    return sorted(kept, key=lambda run: run.activated_at or 0, reverse=True)


def earlier_models(connection: Connection) -> list[Run]:
    """Those that one rollback after another would serve."""
    active = read_state(connection).active_model
    return [run for run in _served(connection) if run.version != active and not run.rolled_back]


def start_run(connection: Connection, **facts: Any) -> str:
    """Call with the retrain lock held."""
    now = lock_state(connection).now
    fail_running(connection)
    version = f"{to_datetime(now):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
    connection.execute(
        insert(runs).values(version=version, started_at=now, outcome="running", **facts)
    )
    return version


def is_any_running(connection: Connection) -> bool:
    """By the record, which stays so after a crash until `fail_dead_runs` is called."""
    newest = select(func.max(runs.c.number)).scalar_subquery()  # no other can be running
    return bool(connection.scalar(select(exists().where(runs.c.number == newest, _RUNNING))))


def fail_dead_runs(connection: Connection) -> None:
    """A run is dead if it is recorded as running and nobody holds the retrain lock."""
    with try_lock(connection, RETRAIN_LOCK) as is_held:
        if is_held:
            fail_running(connection)


def fail_running(connection: Connection) -> None:
    """Call with the retrain lock held."""
    reason = "its process was killed, or lost the database, before it finished"
    failed = {"outcome": "failed", "reason": reason, "finished_at": clock()}
    connection.execute(update(runs).where(_RUNNING).values(failed))


def update_run(connection: Connection, version: str, **facts: Any) -> None:
    connection.execute(update(runs).where(runs.c.version == version).values(facts))


def activate(connection: Connection, version: str, *, hold: bool) -> None:
    now = lock_state(connection).now
    run = get_run(connection, version)
    if run.arm:
        raise Conflict(f"{version} belongs to the arm {run.arm!r}: adopt that arm to serve it")
    if not run.has_bundle:
        raise Conflict(f"run {version} has no bundle: it made none, or it was pruned")
    update_state(connection, active_model=version, held=hold)
    update_run(connection, version, activated_at=now, rolled_back=False)


def release_hold(connection: Connection) -> None:
    update_state(connection, held=False)


def end_overrides(connection: Connection) -> None:
    """The next retrain goes back to SIREN_RECIPE and SIREN_OPTIONS."""
    if version := lock_state(connection).active_model:
        update_run(connection, version, overrides=None)


def retire_old_bundles(connection: Connection, keep: int) -> list[str]:
    """Returns the versions that are no longer kept.

    Kept are the models in use, the last `keep` that served, and the site's newest candidate
    until a later one is made.
    """
    kept = {lock_state(connection).active_model, *connection.scalars(select(arm_models.c.version))}
    kept |= {run.version for run in _served(connection)[:keep]}
    newest = _newest(connection, _OF_SITE, runs.c.summary.is_not(None))
    if newest and not newest.activated_at:
        kept.add(newest.version)
    old = [r.version for r in find_runs(connection, runs.c.has_bundle) if r.version not in kept]
    connection.execute(update(runs).where(runs.c.version.in_(old)).values(has_bundle=False))
    return old


def discarded(connection: Connection, versions: list[str]) -> list[str]:
    """Which of these folders to delete. One that this database never made is not its to delete."""
    found = find_runs(connection, runs.c.version.in_(versions), ~runs.c.has_bundle, ~_RUNNING)
    return [run.version for run in found]
