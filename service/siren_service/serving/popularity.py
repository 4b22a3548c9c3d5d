"""A worker's part in the live counts: following them, and taking turns at keeping them."""

import asyncio
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from siren_model.ranking.scorer import Scorer
from siren_service.errors import Unavailable
from siren_service.logs import log as logger
from siren_service.settings import ServiceSettings
from siren_service.store.async_database import AsyncDatabase
from siren_service.store.counts import counting, log
from siren_service.store.counts.records import Counts
from siren_service.store.database import Database
from siren_service.store.retention import expiry_steps

START_SECONDS = 15.0  # that a starting worker waits for a recount
LOCK_WAIT_SECONDS = 5.0
EXPIRY_SECONDS = 3_600.0


class LiveCounts:
    """Gives one model's scorer the stored counts. Until there are some, it keeps the model's."""

    def __init__(self, database: AsyncDatabase, scorer: Scorer) -> None:
        self._database, self._scorer = database, scorer
        self._counts, self._place = Counts(scorer.positions), log.Place()
        self._following = asyncio.Lock()
        self.revision = 0  # of the counts that the scorer has; the same on every worker

    async def follow(self) -> None:
        async with self._following:
            steps = await self._database.read(log.read_steps, self._place)
            if steps is None and await self._load_checkpoint():
                steps = await self._database.read(log.read_steps, self._place)
            while steps:
                self._counts.apply([step for _, step in steps])
                self._place = steps[-1][0]
                if len(steps) < log.STEPS_PER_QUERY:
                    break
                steps = await self._database.read(log.read_steps, self._place)
            if self.revision != self._place.revision:
                popularity = await asyncio.to_thread(self._counts.popularity)
                reading = await asyncio.to_thread(self._scorer.read_counts, popularity)
                self._scorer.set_popularity(reading)
                self.revision = self._place.revision

    async def _load_checkpoint(self) -> bool:
        """False if there is none, or if it was replaced between two parts."""
        first = await self._database.read(log.read_part, 0)
        if first is None:
            return False
        place, parts, part = first
        counts = Counts(self._scorer.positions)
        counts.load(part)
        for number in range(1, parts):
            found = await self._database.read(log.read_part, number)
            if found is None or found[0] != place:
                return False
            counts.load(found[2])
        self._counts, self._place = counts, place
        return True


class Upkeep:
    """Counts what has changed, and deletes expired events. Both happen in threads."""

    def __init__(self, database: AsyncDatabase, settings: ServiceSettings) -> None:
        self._database, self._settings = database, settings
        self._store = Database(settings, LOCK_WAIT_SECONDS)
        self._counter, self._expirer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._closed = threading.Event()
        self._expired_at = -math.inf

    async def start(self) -> None:
        """Before the first list: count what was stored while no server ran."""
        counted = asyncio.wrap_future(self._counter.submit(self._make_current))
        await asyncio.wait([counted], timeout=START_SECONDS)

    async def run(self) -> None:
        """Call it about twice a second."""
        if not self._database.is_writable:
            return
        is_due = time.monotonic() > self._expired_at + EXPIRY_SECONDS
        if is_due and self._settings.event_retention_days:
            self._expired_at = time.monotonic()
            self._expirer.submit(self._expire)
        if await self._database.read(counting.is_due, self._settings):
            await asyncio.wrap_future(self._counter.submit(self._refresh, counting.QUIET_SECONDS))

    def close(self) -> None:
        self._closed.set()
        for threads in (self._counter, self._expirer):
            threads.shutdown(wait=False, cancel_futures=True)
        self._store.engine.dispose()

    def _make_current(self) -> None:
        while not (self._refresh(0) or self._closed.wait(0.1)):
            pass

    def _refresh(self, quiet_seconds: float) -> bool:
        """False if another process is at it."""
        try:
            return counting.refresh(self._store, self._settings, quiet_seconds, self._closed.is_set)
        except Unavailable as error:
            logger.warning("the live counts are behind: %s", error)
            return True

    def _expire(self) -> None:
        try:
            with self._store.exclusive("retention") as held:
                for _ in expiry_steps(self._store, self._settings) if held else ():
                    if self._closed.wait(0.05):  # the pause lets other writers in
                        break
        except Exception:
            logger.exception("expired events stay until the next try")
