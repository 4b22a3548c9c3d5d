"""The store for an API worker: the same store functions, awaited, and never hanging."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Concatenate

import orjson
from sqlalchemy import Connection, delete, event, exc, exists, false, select
from sqlalchemy.ext.asyncio import create_async_engine

from siren_service.errors import DatabaseDown, Unavailable
from siren_service.logs import log
from siren_service.settings import ServiceSettings
from siren_service.store.address import database_address
from siren_service.store.database import Database, local_settings
from siren_service.store.failures import Locked, ReadOnly, explained, reconnect_if_read_only
from siren_service.store.histories import changed_users_sql
from siren_service.store.schema import catalogue, feedback, state

type Query[**P, T] = Callable[Concatenate[Connection, P], T]
type Work[T] = Callable[[Connection], T]

PROBE_SECONDS = 2.0
REQUEST_SECONDS = 20.0
SCAN_SECONDS = 300.0
TICK_SECONDS = 0.1
LOCK_WAIT_SECONDS = 0.1  # of one attempt
BATCH_LOCK_WAIT_SECONDS = 0.03  # many requests wait behind a batch
PATIENCE_SECONDS = 2.5  # of all a write's attempts
BLOCKED_PROBES = 3  # in a row, before a lock is more than a passing one
RECYCLE_SECONDS = 600
# The connections that each use may hold at once. Blocked writes never take the others'.
READERS, WRITERS, SCANNERS = 3, 2, 2
POOL_SIZE = READERS + WRITERS + 3  # one each for batches, repeated attempts and the probe
_IF_FROZEN = "SET LOCAL idle_in_transaction_session_timeout = '30s'"  # frees this worker's locks


class AsyncDatabase:
    """While `probe` finds that the database does not answer, every call raises at once."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._database = Database(settings, LOCK_WAIT_SECONDS)
        self.is_postgres = self._database.is_postgres
        self._changed_users = changed_users_sql(self.is_postgres, self._database.schema)
        self._readers = asyncio.Semaphore(READERS)
        if self.is_postgres:
            url, arguments = database_address(settings)
            # The pool hands its connections out in turn, so probes keep them all from idling.
            self._engine = create_async_engine(
                url,
                connect_args=arguments,
                isolation_level="AUTOCOMMIT",
                pool_size=POOL_SIZE,
                max_overflow=-1,  # for those that a hung server has not given back
                pool_recycle=RECYCLE_SECONDS,
                pool_reset_on_return=None,
                hide_parameters=True,
            )
            event.listen(self._engine.sync_engine, "handle_error", reconnect_if_read_only)
            from siren_service.store.direct import DirectConnection  # SQLite needs no psycopg

            self._direct = DirectConnection(arguments)
            self._writers = asyncio.Semaphore(WRITERS)
            self._batches, self._repeats, self._probes = (asyncio.Semaphore() for _ in range(3))
        else:
            # Queueing here is fairer than SQLite's sleep and retry.
            self._writers = self._batches = self._repeats = self._probes = asyncio.Semaphore()
        self._long_writes = asyncio.Semaphore() if self.is_postgres else self._writers
        self._scanners = ThreadPoolExecutor(SCANNERS)
        self._outage, self._reads_blocked = _signal(), _signal()
        self._blocked_reads = self._blocked_writes = 0  # probes in a row
        self._locked_at = -math.inf  # when a write last met a lock

    @property
    def is_up(self) -> bool:
        """It answers, and no lasting lock keeps lists from being read."""
        return not (self._outage.done() or self._reads_blocked.done())

    @property
    def is_writable(self) -> bool:
        """It is up, not read-only, and no lasting lock covers a table of feedback."""
        return self.is_up and self._blocked_writes < BLOCKED_PROBES

    async def read[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Look-ups by key. Each statement sees its own moment."""

        def work(connection: Connection) -> T:
            return query(connection, *args, **kwargs)

        async with self._readers:
            if self._reads_blocked.done():
                return await self._call(self._read(work, LOCK_WAIT_SECONDS))
            return await self._call(self._read(work, None), REQUEST_SECONDS, self._reads_blocked)

    async def changed_users(self, revisions: Mapping[str, int]) -> tuple[int, list[str]]:
        """The catalogue's revision, and the users who are no longer at these revisions."""
        sql, known = self._changed_users, orjson.dumps(revisions).decode()
        if self._reads_blocked.done():
            raise Locked
        if self.is_postgres:
            asked = self._direct.scalar(sql, known)
            answer = await self._call(asked, REQUEST_SECONDS, self._reads_blocked)
        else:
            answer = await self.read(lambda each: each.exec_driver_sql(sql, (known,)).scalar())
        catalogue_revision, user_ids = orjson.loads(answer)
        return catalogue_revision, user_ids

    async def write[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """One transaction, committed when this returns. It may be rolled back and run again."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        return await self.write_by(deadline, lambda connection: query(connection, *args, **kwargs))

    async def write_by[T](self, deadline: float, work: Work[T]) -> T:
        """Waits for locks in short attempts, which leave the connections to other requests."""
        attempt = partial(self._write, work, LOCK_WAIT_SECONDS)
        return await self._keep_trying(attempt, deadline, self._writers, self._repeats)

    async def write_long[T](self, work: Work[T]) -> T:
        """As `write`, in a thread, for thousands of rows that would hold up the event loop."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        attempt = partial(self._write_in_thread, work)
        return await self._keep_trying(attempt, deadline, self._long_writes, self._long_writes)

    async def write_batch[T](self, work: Work[T]) -> T:
        """One attempt, which raises `Locked` sooner than keep many requests waiting."""
        async with self._batches:
            return await self._call(self._write(work, BATCH_LOCK_WAIT_SECONDS))

    async def scan[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """A read of whole tables at one moment, in a thread."""

        def work(connection: Connection) -> T:
            return query(connection, *args, **kwargs)

        async def in_thread() -> T:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._scanners, _within, self._database.read, work)

        return await self._call(in_thread(), SCAN_SECONDS)

    async def probe(self) -> None:
        """Keeps `is_up` and `is_writable` true. Call it about twice a second."""
        try:
            can_read = await _passes(self._read(_try_reading, LOCK_WAIT_SECONDS))
            if self.is_postgres and can_read and not self._reads_blocked.done():
                await _passes(
                    self._direct.scalar(self._changed_users, "{}")
                )  # keeps it from idling
            async with self._probes:
                can_write = await _passes(self._write(_try_writing, LOCK_WAIT_SECONDS))
        except (Unavailable, exc.DBAPIError) as error:
            if not self._outage.done():
                log.error("the database is down: %s", getattr(error, "orig", error))
                self._outage.set_result(None)
            await self._drop_connections()
            return
        if self._outage.done():
            log.info("the database is back")
            self._outage = _signal()
        self._blocked_reads = 0 if can_read else self._blocked_reads + 1
        self._blocked_writes = 0 if can_write else self._blocked_writes + 1
        if self._blocked_writes == BLOCKED_PROBES:
            log.error("the database is read-only, or another transaction has locked a table")
        if self._blocked_reads == BLOCKED_PROBES:
            self._reads_blocked.set_result(None)
        elif can_read and self._reads_blocked.done():
            self._reads_blocked = _signal()

    async def close(self) -> None:
        self._scanners.shutdown(wait=False, cancel_futures=True)
        await self._drop_connections()

    async def _drop_connections(self) -> None:
        self._database.engine.dispose()
        if self.is_postgres:
            await self._direct.close()
            await self._engine.dispose()

    async def _keep_trying[T](
        self,
        attempt: Callable[[], Coroutine[Any, Any, T]],
        deadline: float,
        slots: asyncio.Semaphore,
        later_slots: asyncio.Semaphore,
    ) -> T:
        while True:
            async with slots:
                # Time spent behind writes that are going well is no reason to give up.
                if time.monotonic() > deadline and self._locked_at > deadline - LOCK_WAIT_SECONDS:
                    raise Locked
                try:
                    return await self._call(attempt())
                except Locked:
                    self._locked_at, slots = time.monotonic(), later_slots

    async def _call[T](
        self,
        work: Coroutine[Any, Any, T],
        seconds: float = REQUEST_SECONDS,
        *interruptions: asyncio.Future[None],
    ) -> T:
        if self._outage.done():
            work.close()
            raise DatabaseDown
        try:
            return await _wait(work, seconds, self._outage, *interruptions)
        except DatabaseDown:
            raise
        except Unavailable as error:
            log.warning("a query failed: %s", error)
            raise DatabaseDown from error  # the cause may name a host, which callers need not see

    async def _read[T](self, work: Work[T], lock_wait: float | None) -> T:
        if not self.is_postgres:
            # In WAL mode a read waits for no one, and takes less time than a change of thread.
            return _within(self._database.read, work)
        is_plain = not (lock_wait or self._database.schema)  # then one round trip is enough
        return await self._run(work, "" if is_plain else self._begin(lock_wait))

    async def _write[T](self, work: Work[T], lock_wait: float) -> T:
        if not self.is_postgres:
            return await self._write_in_thread(work)
        return await self._run(work, self._begin(lock_wait))

    async def _write_in_thread[T](self, work: Work[T]) -> T:
        def guarded(connection: Connection) -> T:
            if self.is_postgres:
                connection.exec_driver_sql(_IF_FROZEN)
            return work(connection)

        return await asyncio.to_thread(_within, self._database.write, guarded)

    def _begin(self, lock_wait: float | None) -> str:
        settings = local_settings(self._database.schema, lock_wait)
        return f"BEGIN ISOLATION LEVEL READ COMMITTED; {_IF_FROZEN}; {settings}"

    async def _run[T](self, work: Work[T], begin: str) -> T:
        def transaction(connection: Connection) -> T:
            if not begin:
                return work(connection)
            connection.exec_driver_sql(begin)
            result = work(connection)
            with explained():  # a commit that fails may have happened, so it is never repeated
                connection.commit()
            return result

        async def attempt() -> T:
            async with self._engine.connect() as connection:
                return await connection.run_sync(transaction)

        with explained():
            try:
                return await attempt()
            except exc.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
            return await attempt()  # the pool held a connection from before a restart


def _signal() -> asyncio.Future[None]:
    return asyncio.get_running_loop().create_future()


def _within[T](transaction: Callable[[], AbstractContextManager[Connection]], work: Work[T]) -> T:
    with transaction() as connection:
        return work(connection)


def _try_reading(connection: Connection) -> None:
    tables = (state.state, catalogue.items, feedback.users, feedback.ratings, feedback.event_totals)
    connection.execute(select(*(exists().select_from(each).where(false()) for each in tables)))


def _try_writing(connection: Connection) -> None:
    for each in (feedback.users, feedback.ratings, feedback.events):
        connection.execute(delete(each).where(false()))


async def _passes(check: Awaitable[None]) -> bool:
    try:
        await _wait(check, PROBE_SECONDS)
    except Locked, ReadOnly:
        return False
    return True


async def _wait[T](work: Awaitable[T], seconds: float, *interruptions: asyncio.Future[None]) -> T:
    """Unlike `asyncio.timeout`, does not wait for a hung server to confirm the cancellation.

    It counts ticks and not the clock, so the time that this worker is busy does not run it out.
    """
    task = asyncio.ensure_future(work)
    endings: list[asyncio.Future[Any]] = [task, *interruptions]
    try:
        for _ in range(round(seconds / TICK_SECONDS)):
            done, _pending = await asyncio.wait(
                endings, timeout=TICK_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            if done:
                break
        if task.done():
            return task.result()
        raise DatabaseDown
    finally:
        if task.cancel():
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
