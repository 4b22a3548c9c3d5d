"""When to retrain: on a cron expression, and early when a model is missing or outgrown."""

import time
from collections import deque
from datetime import datetime
from typing import NamedTuple, NoReturn, Self

from cronsim import CronSim, CronSimError
from sqlalchemy import Connection

from siren_model.errors import InputError
from siren_model.fitting import describe_exit
from siren_service.errors import Unavailable
from siren_service.logs import log
from siren_service.retrain.bundles import Bundles
from siren_service.retrain.child import start_training
from siren_service.retrain.job import scale_fingerprint
from siren_service.retrain.lock import is_retraining
from siren_service.settings import ServiceSettings
from siren_service.store import runs
from siren_service.store.arm_models import arm_versions
from siren_service.store.catalogue import count_text_changes
from siren_service.store.database import Database
from siren_service.store.sql import MICROSECONDS
from siren_service.store.state import read_state
from siren_service.store.statistics import read_activity

POLL_SECONDS = 2.0
GROWTH = 0.25  # of the ratings and events that the last run saw, or of the model's items
SETTLED = 0.05  # the share of that growth that may have come within the settling time
RETRY_SECONDS = 120.0  # after a setback, doubling with each further one
MOST_DOUBLINGS = 8
FEW_WRITES = 1_000  # with fewer, a run fails for want of data, and trying again costs nothing
VERIFY_SECONDS = 30.0
HEARTBEAT = "scheduler.alive"


def back_off(setbacks: int) -> float:
    """Seconds to wait after that many refused or failed runs in a row."""
    return RETRY_SECONDS * 2.0 ** min(setbacks - 1, MOST_DOUBLINGS) if setbacks else 0.0


class _Record(NamedTuple):
    """How the runs of the site's model, or of one arm's, have gone."""

    version: str | None  # that it serves
    last: runs.Run | None
    setbacks: int

    @classmethod
    def read(cls, connection: Connection, version: str | None, arm: str | None = None) -> Self:
        return cls(version, runs.last_run(connection, arm), runs.setbacks_in_a_row(connection, arm))

    def has_waited(self, now: float, seconds: float) -> bool:
        last = self.last
        return not last or now - (last.finished_at or last.started_at) / MICROSECONDS >= seconds

    def has_backed_off(self, now: float) -> bool:
        return self.has_waited(now, back_off(self.setbacks))

    @property
    def has_failed(self) -> bool:
        return self.last is not None and self.last.outcome == "failed"


def _has_untried_settings(active: runs.Run, last: runs.Run) -> bool:
    """An arm was adopted after its own model had gone."""
    if active.overrides is None or active.overrides["over"] is not None:
        return False
    return last.version == active.version or last.overriding_options != active.overriding_options


class Scheduler:
    def __init__(self, database: Database, settings: ServiceSettings) -> None:
        self._database, self._settings = database, settings
        self._changes: deque[tuple[float, int]] = deque()  # time and count, for the settling time
        self._verified: dict[str, float] = {}  # when each version last loaded
        self._unrecorded = 0  # runs in a row that died before they could record themselves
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
            self._wait(POLL_SECONDS)

    def trigger(self) -> str | None:
        """Why a retrain should start now, if it should. Times are the database's."""
        if is_retraining(self._database):
            return None
        with self._database.read() as connection:
            state, active = read_state(connection), runs.active_run(connection)
            writes, texts = read_activity(connection).writes, count_text_changes(connection)
            site = _Record.read(connection, state.active_model)
            arms = [_Record.read(connection, v, arm) for arm, v in arm_versions(connection).items()]
        now, last = state.now / MICROSECONDS, site.last
        lately = self._changes_lately(now, writes + texts)
        if last is None:
            return "no model" if writes else None
        if self.next_after(last.started_at / MICROSECONDS).timestamp() <= now:
            return "schedule"  # also after downtime, once
        if not writes:
            return None
        growth, new_texts = writes - last.writes, texts - last.text_changes
        scale = scale_fingerprint(self._settings, state.scale)
        if last.fingerprint and not last.fingerprint.startswith(scale):
            return "new scale"
        if active and _has_untried_settings(active, last):
            return "new settings"
        if not self._loads(site.version):
            may_now_be_enough = last.fingerprint and growth and last.writes < FEW_WRITES
            wait = self._settings.settle_seconds if may_now_be_enough else back_off(site.setbacks)
            is_worth_it = growth or not site.setbacks or site.has_failed
            return "no model" if is_worth_it and site.has_waited(now, wait) else None
        if site.has_failed:
            return "retry" if site.has_backed_off(now) else None
        if lately is not None and lately <= SETTLED * (growth + new_texts):
            if growth > GROWTH * last.writes:
                return "growth"
            if active and active.summary and new_texts > GROWTH * active.summary["counts"]["items"]:
                return "new text"
        for arm in arms:
            if (arm.has_failed or not self._loads(arm.version)) and arm.has_backed_off(now):
                return "experiment"
        return None

    def _changes_lately(self, now: float, changes: int) -> int | None:
        """Within the settling time; None until it has been watched for that long."""
        self._changes.append((now, changes))
        horizon = now - self._settings.settle_seconds
        while len(self._changes) > 1 and self._changes[1][0] <= horizon:
            self._changes.popleft()
        return changes - self._changes[0][1] if self._changes[0][0] <= horizon else None

    def _loads(self, version: str | None) -> bool:
        now = time.monotonic()
        self._verified = {v: at for v, at in self._verified.items() if now - at < VERIFY_SECONDS}
        if version and version not in self._verified and Bundles(self._settings).loadable(version):
            self._verified[version] = time.monotonic()
        return version in self._verified

    def _train(self, trigger: str) -> None:
        log.info("retraining (%s)", trigger)
        before = self._last_version()
        with start_training(trigger) as child:
            try:
                while child.poll() is None:
                    self._wait(POLL_SECONDS)
            finally:
                child.terminate()
        if child.returncode:
            log.error("the retrain %s", describe_exit(child.returncode))
        self._unrecorded = self._unrecorded + 1 if self._last_version() == before else 0
        self._wait(back_off(self._unrecorded))

    def _last_version(self) -> str | None:
        with self._database.read() as connection:
            last = runs.last_run(connection)
        return last.version if last else None

    def _wait(self, seconds: float) -> None:
        """Touches the file that a health check looks at."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            (self._settings.home / HEARTBEAT).touch()
            time.sleep(min(left, POLL_SECONDS))
