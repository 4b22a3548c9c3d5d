"""What the list path asks of the results, and the background work that keeps them current."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Container, Sequence
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from sqlalchemy import Connection

from siren_service.errors import Unavailable
from siren_service.logs import log
from siren_service.results import crediting, gauges, rotation
from siren_service.results.assignment import Assigner, Assignment
from siren_service.results.impression_log import ImpressionLog
from siren_service.settings import ServiceSettings
from siren_service.store import daily_totals, experiments, impressions, results_queue
from siren_service.store.async_database import AsyncDatabase
from siren_service.store.sql import MICROSECONDS
from siren_service.store.state import read_state

POLL_SECONDS = 0.5
UPKEEP_SECONDS = 10.0  # well within results_queue.SILENCE
REST_SECONDS = 0.02  # between two steps, for the requests that have waited
BUSY_SECONDS = 1.0  # spent on a backlog before new lists are written again
CLOSING_SECONDS = 5.0
EXPIRED_PER_STEP = 10_000
ROTATED_PER_QUERY = 32  # users
DAY = 86_400 * MICROSECONDS


class _Poll(NamedTuple):
    now: int
    experiments: list[experiments.Experiment]
    has_jobs: bool


class Tracker:
    """One for each process that makes lists."""

    def __init__(self, settings: ServiceSettings, database: AsyncDatabase) -> None:
        self._settings, self._database = settings, database
        self._log = ImpressionLog(database, settings.timezone, enabled=settings.impressions)
        self.log = self._log.add
        self._experiments: list[experiments.Experiment] = []
        self._assigner = Assigner()
        self._polling = asyncio.Lock()  # or an older answer could replace a newer one
        self._upkeep_due = 0.0

    def assign(
        self, user_id: str, placement: str | None, loaded: Container[str]
    ) -> Assignment | None:
        """The user's arm, if any. `loaded` names the arms' own models that can be served here."""
        return self._assigner.assign(user_id, placement, loaded) if self._experiments else None

    async def ignored(self, user_ids: Sequence[str], days: float) -> dict[str, set[str]]:
        """What each user was shown in those days and passed over; nothing during an outage."""
        ignored: dict[str, set[str]] = {user_id: set() for user_id in user_ids}
        named = [user_id for user_id in ignored if user_id]
        since = self._log.now() - int(days * DAY)
        with suppress(Unavailable):
            for start in range(0, len(named), ROTATED_PER_QUERY):
                step = named[start : start + ROTATED_PER_QUERY]
                unwritten = self._log.waiting_lists(set(step))
                ignored |= await self._database.read(
                    rotation.ignored_items, step, since, self._settings.kinds, unwritten
                )
        return ignored

    async def flush(self) -> None:
        """For a command, in place of `running`. Raises if the database cannot take the lists."""
        await self._log.flush()
        if time.monotonic() >= self._upkeep_due:  # a site may have no API to do this
            await self._repeat_while_busy(crediting.work_on_queue)
            await self._keep_up()

    async def metrics(self) -> bytes:
        """Today's results in Prometheus's format, or nothing during an outage."""
        with suppress(Unavailable):
            return await self._database.scan(gauges.render, self._settings)
        return b""

    async def poll(self) -> _Poll:
        """Read the experiments, and the database's clock."""
        async with self._polling:
            asked_at = self._log.now()
            poll = await self._database.read(_read_poll)
            self._log.set_clock(asked_at, poll.now)
            if poll.experiments != self._experiments:
                self._experiments, self._assigner = poll.experiments, Assigner(poll.experiments)
        return poll

    async def follow(self) -> None:
        """One round of the background work."""
        poll = await self.poll()
        upkeep_is_due = time.monotonic() >= self._upkeep_due
        # Even an empty batch tells the other workers that they need not wait for this one.
        if self._log.has_news or poll.has_jobs or upkeep_is_due:
            await self._log.flush(poll.now)
        if poll.has_jobs:
            await self._repeat_while_busy(crediting.work_on_queue)
        if upkeep_is_due:
            await self._keep_up()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._attempt()  # before the first list, so that it has its arm
        task = asyncio.create_task(self._repeat())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])
            await self._close()

    async def _keep_up(self) -> None:
        if await self._repeat_while_busy(keep_up):
            self._upkeep_due = time.monotonic() + UPKEEP_SECONDS

    async def _repeat_while_busy(self, step: Callable[[Connection, ServiceSettings], int]) -> bool:
        """Says whether the work was finished in the time that it is given."""
        deadline = time.monotonic() + BUSY_SECONDS
        while await self._database.write(step, self._settings):
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(REST_SECONDS)
        return True

    async def _repeat(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self._attempt()

    async def _attempt(self) -> None:
        try:
            await self.follow()
        except Unavailable:
            pass  # the database has logged it
        except Exception:
            log.exception("the results could not be brought up to date, and will be tried again")

    async def _close(self) -> None:
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(CLOSING_SECONDS):
                await self._log.flush()
                await self._database.write(results_queue.remove_writer, self._log.writer)
        if lost := self._log.give_up():
            log.warning("%d lists were not logged, since the database did not take them", lost)


def _read_poll(connection: Connection) -> _Poll:
    now = read_state(connection).now
    return _Poll(now, experiments.shaping_lists(connection), results_queue.has_jobs(connection))


def keep_up(connection: Connection, settings: ServiceSettings) -> bool:
    """Merges samples and deletes old lists. Says whether more is left to do."""
    results_queue.lock_results(connection)
    oldest_kept = read_state(connection).now - settings.impression_retention_days * DAY
    more_to_expire = impressions.expire_impressions(connection, oldest_kept, EXPIRED_PER_STEP)
    return daily_totals.merge_samples(connection) or more_to_expire
