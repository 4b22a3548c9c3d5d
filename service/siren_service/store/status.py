"""How current the model is, for the metrics, the console and `siren models list`."""

from typing import NamedTuple

from sqlalchemy import Connection

from siren_service.store import runs
from siren_service.store.arm_models import arm_versions
from siren_service.store.sql import MICROSECONDS
from siren_service.store.state import read_state
from siren_service.store.statistics import read_activity

SWAP_SECONDS = 5  # for which a worker may still serve the last model, with no warning


class Status(NamedTuple):
    now: int
    active: runs.Run | None
    last: runs.Run | None
    held: bool
    setbacks: int
    arm_setbacks: list[runs.Run]  # each arm's last run, where that was refused or failed
    users: int
    new_ratings: int  # changes to ratings and events since the active model's run began

    @property
    def warnings(self) -> list[str]:
        """Whatever keeps new models from being served."""
        hold = "A rollback is holding the active model until it is released."
        return [hold, *self.retrain_warnings] if self.held else self.retrain_warnings

    @property
    def retrain_warnings(self) -> list[str]:
        found = []
        if self.setbacks and self.last:
            found.append(
                f"The last retrain {_fate(self.last)} ({self.setbacks} without a new model): "
                f"{self.last.reason}."
            )
        return found + [
            f"The last retrain for the arm {run.arm} {_fate(run)}: {run.reason}."
            for run in self.arm_setbacks
        ]

    def serving_warnings(self, served: str | None) -> list[str]:
        """For a worker that serves that version."""
        active = self.active
        if not active or active.version == served:
            return []
        if self.now - (active.activated_at or 0) < SWAP_SECONDS * MICROSECONDS:
            return []
        return [not_loaded_warning(active.version, served)]


def not_loaded_warning(active: str, served: str | None) -> str:
    return (
        f"The active model {active} has not loaded, and {served or 'the trending list'} serves in "
        "its place. If its bundle is missing or damaged, retrain or roll back."
    )


def _fate(run: runs.Run) -> str:
    return "was refused" if run.outcome == "refused" else "failed"


def read_status(connection: Connection) -> Status:
    state, active = read_state(connection), runs.active_run(connection)
    activity = read_activity(connection)
    of_arms = (runs.last_finished_run(connection, arm) for arm in arm_versions(connection))
    return Status(
        now=state.now,
        active=active,
        last=runs.last_finished_run(connection),
        held=state.held,
        setbacks=runs.setbacks_in_a_row(connection),
        arm_setbacks=[run for run in of_arms if run and run.outcome in ("refused", "failed")],
        users=activity.users,
        new_ratings=max(activity.writes - (active.writes if active else 0), 0),
    )
