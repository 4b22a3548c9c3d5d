"""One retrain at a time. The lock is freed when its holder dies, which shows that a run has."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from siren_service.errors import RetrainRunning
from siren_service.store import runs
from siren_service.store.database import Database

PAUSE_SECONDS = 0.05


@contextmanager
def retrain_lock(database: Database, tries: int = 10) -> Iterator[None]:
    """Tries again, since whoever only asks whether a retrain is running holds it for a moment."""
    for _ in range(tries):
        with database.exclusive(runs.RETRAIN_LOCK) as is_held:
            if is_held:
                yield
                return
        time.sleep(PAUSE_SECONDS)
    raise RetrainRunning


def is_retraining(database: Database) -> bool:
    """On the way, a run that has died is recorded as failed."""
    try:
        with retrain_lock(database, tries=3):
            with database.read() as connection:
                has_died = runs.is_any_running(connection)
            if has_died:
                with database.write() as connection:
                    runs.fail_running(connection)
    except RetrainRunning:
        return True
    return False
