"""When to retrain: on a cron expression, and early when the model is lost or outgrown."""

import time
from collections import deque
from datetime import datetime
from typing import NoReturn

from cronsim import CronSim, CronSimError

from siren_model.errors import InputError
from siren_service.errors import Unavailable
from siren_service.logs import log
from siren_service.retrain.bundles import Bundles
from siren_service.retrain.child import start_training
from siren_service.retrain.job import scale_basis
from siren_service.settings import ServiceSettings
from siren_service.store import runs
from siren_service.store.database import Database
from siren_service.store.sql import MICROSECONDS
from siren_service.store.state import read_state
from siren_service.store.statistics import read_activity

POLL_SECONDS = 2.0
GROWTH = 0.25  # of the ratings that the last run saw
SETTLED = 0.05  # the share of that growth that may have come within the settling time
RETRY_SECONDS = 60.0  # after a failure, doubling each time
VERIFY_SECONDS = 30.0
HEARTBEAT = "scheduler.alive"


class Scheduler:
    def __init__(self, database: Database, settings: ServiceSettings) -> None:
        self._database, self._settings = database, settings
        self._writes: deque[tuple[float, int]] = deque()  # time and count, for the settling time
        self._verified: tuple[str | None, float] = (None, 0.0)
        try:
            self.next_after(time.time())
        except (CronSimError, StopIteration) as error:
            raise InputError(f"the schedule {settings.cron!r} is not valid: {error}") from None

    def next_after(self, moment: float) -> datetime:
        start = datetime.fromtimestamp(moment, self._settings.timezone)
        return next(CronSim(self._settings.cron, start))

    def run(self) -> NoReturn:
        log.info("the next scheduled retrain is at %s", self.next_after(time.time()).isoformat())
        self._settings.home.mkdir(parents=True, exist_ok=True)
        while True:
            try:
                if trigger := self.trigger():
                    self._train(trigger)
            except Unavailable as error:
                log.error("%s", error)
            self._rest()

    def trigger(self) -> str | None:
        """Why a retrain should start now, if it should. Times are the database's."""
        with self._database.read() as connection:
            state, writes = read_state(connection), read_activity(connection).writes
            last = next(iter(runs.find_runs(connection, limit=1)), None)
            setbacks = runs.setbacks_in_a_row(connection)
        now = state.now / MICROSECONDS
        lately = self._writes_lately(now, writes)
        if last is None:
            return "no model" if writes else None
        if last.outcome == "running":
            return None if self._database.is_retraining() else "retry"
        started = last.started_at / MICROSECONDS
        if self.next_after(started).timestamp() <= now:
            return "schedule"  # also after downtime, once
        rested = now - started - (last.seconds or 0)
        growth = writes - last.writes
        if not self._loads(state.active_model) and writes:
            if not setbacks or (growth and rested >= self._settings.settle_seconds):
                return "no model"
        elif last.basis and not last.basis.startswith(scale_basis(self._settings, state.scale)):
            return "new scale"
        if growth > GROWTH * last.writes and lately is not None and lately <= SETTLED * growth:
            return "growth"
        if last.outcome == "failed" and writes and rested >= RETRY_SECONDS * 2 ** min(setbacks, 9):
            return "retry"
        return None

    def _writes_lately(self, now: float, writes: int) -> int | None:
        """Within the settling time; None until it has been watched for that long."""
        self._writes.append((now, writes))
        horizon = now - self._settings.settle_seconds
        while len(self._writes) > 1 and self._writes[1][0] <= horizon:
            self._writes.popleft()
        return writes - self._writes[0][1] if self._writes[0][0] <= horizon else None

    def _loads(self, version: str | None) -> bool:
        verified, at = self._verified
        if version and version == verified and time.monotonic() - at < VERIFY_SECONDS:
            return True
        loads = Bundles(self._settings).loadable(version) is not None
        self._verified = (version if loads else None, time.monotonic())
        return loads

    def _train(self, trigger: str) -> None:
        log.info("retraining (%s)", trigger)
        with start_training(trigger) as child:
            try:
                while child.poll() is None:
                    self._rest()
            finally:
                child.terminate()
        if child.returncode:
            log.error("the retrain published nothing (exit status %d)", child.returncode)
            self._rest(self._settings.settle_seconds)  # it may have died before recording itself

    def _rest(self, seconds: float = POLL_SECONDS) -> None:
        (self._settings.home / HEARTBEAT).touch()
        time.sleep(seconds)
