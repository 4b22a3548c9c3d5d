"""Holds the lists that one process has answered, and writes them to the database in batches."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from prometheus_client import Counter
from sqlalchemy import Connection

from siren_service import metrics
from siren_service.errors import Unavailable
from siren_service.results.assignment import Assignment
from siren_service.store import daily_totals, experiments, impressions, results_queue
from siren_service.store.async_database import AsyncDatabase
from siren_service.store.impressions import Group, NewList
from siren_service.store.sql import MICROSECONDS

# A list's size is its number of items plus this, which stands for the rest of its row.
ROW_SIZE = 10
MOST_WAITING = 1_500_000  # 50,000 lists of 20. Further lists are dropped
BATCH_SIZE = 60_000

_outcomes = Counter("siren_impressions", "Lists", ["outcome"], registry=metrics.registry)
_logged, _dropped = _outcomes.labels("logged"), _outcomes.labels("dropped")
_QUARTER_HOUR = 900 * MICROSECONDS  # every time zone's days begin on one

# The time, user, placement, model, source, items, number of new items, and arm.
type Entry = tuple[int, str, str, str, str, Sequence[str], int, Assignment | None]


def day_of(microseconds: int, zone: ZoneInfo) -> str:
    return _day(microseconds // _QUARTER_HOUR, zone)


@lru_cache(8)
def _day(quarter_hour: int, zone: ZoneInfo) -> str:
    return datetime.fromtimestamp(quarter_hour * 900, zone).date().isoformat()


def store_lists(connection: Connection, writer: int, zone: ZoneInfo, batch: list[Entry]) -> None:
    """Add them to the log and to the totals, and their users to the experiments."""
    groups = defaultdict[tuple[str, str, str, str], list[NewList]](list)
    for at, user_id, placement, model, source, item_ids, new_items, _ in batch:
        key = (_day(at // _QUARTER_HOUR, zone), placement, model, source)
        groups[key].append((at, writer, user_id or None, item_ids, new_items))
    for key, lists in groups.items():
        impressions.add_impressions(connection, Group(*key), lists)
    results_queue.lock_results(connection)
    for key, lists in groups.items():
        daily_totals.count_lists(connection, Group(*key), lists)
    first_lists = {
        (arm.number, user_id): (arm.arm, at)
        for at, user_id, _, _, _, _, _, arm in reversed(batch)
        if arm and arm.name is not None
    }
    experiments.add_members(connection, first_lists)


class ImpressionLog:
    def __init__(self, database: AsyncDatabase, zone: ZoneInfo, *, enabled: bool) -> None:
        self._database, self._zone, self._enabled = database, zone, enabled
        self.writer = secrets.randbelow(10**9)
        self._waiting: list[Entry] = []  # the oldest first, until they are committed
        self._size = 0
        self._dropped = 0  # and not yet counted in the database
        self._last_time = 0
        self._clock_offset = 0
        self._caught_up_to = 0
        self._flushing = asyncio.Lock()

    @property
    def has_news(self) -> bool:
        return bool(self._waiting or self._dropped)

    def now(self) -> int:
        """By the database's clock, which also dates the feedback."""
        return time.time_ns() // 1000 + self._clock_offset

    def set_clock(self, asked_at: int, database_time: int) -> None:
        """The database read its clock between `asked_at` and now. Ours moves if it disagrees."""
        self._clock_offset += max(database_time - self.now(), 0) + min(database_time - asked_at, 0)

    def add(
        self,
        user_id: str,
        placement: str,
        model: str,
        source: str,
        item_ids: Sequence[str],
        new_items: int,
        arm: Assignment | None = None,
    ) -> str:
        """Returns the list's id. An empty text means no user, placement or model."""
        self._last_time = at = max(self.now(), self._last_time + 1)
        if self._size >= MOST_WAITING:
            self._drop(1)
        elif self._enabled:
            self._waiting.append((at, user_id, placement, model, source, item_ids, new_items, arm))
            self._size += len(item_ids) + ROW_SIZE
        return f"{at}-{self.writer}"

    def waiting_lists(self, user_ids: Container[str]) -> list[tuple[str, int, Sequence[str]]]:
        """The user, time and items of those users' lists that are not yet written."""
        return [(each[1], each[0], each[5]) for each in self._waiting if each[1] in user_ids]

    async def flush(self, as_of: int | None = None) -> None:
        """Write all that waits. `as_of` is the database's time, read before the call."""
        async with self._flushing:
            batches = list(self._batches())
            for batch, size in batches:
                is_last = batch is batches[-1][0]
                await self._write(batch, size, as_of if is_last and as_of else self._caught_up_to)

    def give_up(self) -> int:
        """Drops all that waits, and says how many lists that was."""
        count = len(self._waiting)
        self._drop(count)
        self._waiting, self._size = [], 0
        return count

    def _batches(self) -> Iterator[tuple[list[Entry], int]]:
        """At least one, which may be empty."""
        start = size = 0
        for place, entry in enumerate(self._waiting):
            if size >= BATCH_SIZE:
                yield self._waiting[start:place], size
                start, size = place, 0
            size += len(entry[5]) + ROW_SIZE
        yield self._waiting[start:], size

    async def _write(self, batch: list[Entry], size: int, caught_up_to: int) -> None:
        dropped = self._dropped
        try:
            await self._database.write(self._store, batch, dropped, caught_up_to)
        except Unavailable:
            raise  # the batch stays, and is tried again
        except Exception:
            self._remove(batch, size)  # or it would hold up every later list
            self._drop(len(batch))
            raise
        self._remove(batch, size)
        self._dropped -= dropped
        self._caught_up_to = caught_up_to
        _logged.inc(len(batch))

    def _store(
        self, connection: Connection, batch: list[Entry], dropped: int, caught_up_to: int
    ) -> None:
        # An earlier try may have been committed though its answer was lost.
        written = results_queue.last_list_of(connection, self.writer)
        batch = [entry for entry in batch if entry[0] > written]
        store_lists(connection, self.writer, self._zone, batch)
        if dropped:
            daily_totals.count_dropped(connection, day_of(self.now(), self._zone), dropped)
        last_list = batch[-1][0] if batch else written
        results_queue.note_progress(connection, self.writer, caught_up_to, last_list)

    def _remove(self, batch: list[Entry], size: int) -> None:
        del self._waiting[: len(batch)]
        self._size -= size

    def _drop(self, count: int) -> None:
        self._dropped += count
        _dropped.inc(count)
