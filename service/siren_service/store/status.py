"""How current the model is, for the metrics, the console and `siren models list`."""

from typing import NamedTuple

from sqlalchemy import Connection

from siren_service.store import runs
from siren_service.store.state import read_state
from siren_service.store.statistics import read_activity


class Status(NamedTuple):
    active: runs.Run | None
    last: runs.Run | None
    held: bool
    setbacks: int
    users: int
    new_ratings: int

    @property
    def warnings(self) -> list[str]:
        """Whatever keeps new models from being served."""
        found = ["A rollback is holding the active model until it is released."] * self.held
        if self.setbacks and self.last:
            found.append(
                f"The last retrain {'was refused' if self.last.outcome == 'refused' else 'failed'} "
                f"({self.setbacks} without a new model): {self.last.reason}."
            )
        return found


def read_status(connection: Connection) -> Status:
    active, activity = runs.active_run(connection), read_activity(connection)
    return Status(
        active=active,
        last=runs.last_finished_run(connection),
        held=read_state(connection).held,
        setbacks=runs.setbacks_in_a_row(connection),
        users=activity.users,
        new_ratings=max(activity.writes - (active.writes if active else 0), 0),
    )
