"""The store for an API worker: the same SQL functions, awaited, and never hanging."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, exc
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from siren_service.errors import DatabaseDown, Unavailable
from siren_service.logs import log
from siren_service.settings import ServiceSettings
from siren_service.store import users
from siren_service.store.database import Database, database_url
from siren_service.store.sql import execute

P = ParamSpec("P")
T = TypeVar("T")
Query = Callable[Concatenate[Connection, P], T]

PROBE_SECONDS = 2.0
REQUEST_SECONDS = 20.0
SCAN_SECONDS = 300.0

# Requests only look rows up by key. Without this, a plan made while a table was small goes on
# scanning it after an import.
KEYED_SESSION = """
    SET plan_cache_mode = force_generic_plan; SET jit = off;
    SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET idle_in_transaction_session_timeout = '30s'
"""


class AsyncDatabase:
    """While `probe` finds the database down, every call raises DatabaseDown at once."""

    def __init__(self, settings: ServiceSettings) -> None:
        url = database_url(settings)
        self._runner: _Postgres | _Sqlite = (
            _Postgres(url.render_as_string(hide_password=False))
            if url.drivername == "postgresql"
            else _Sqlite(Database(settings))
        )
        self._outage: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def is_up(self) -> bool:
        return not self._outage.done()

    async def read(self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._call("read", lambda c: query(c, *args, **kwargs), REQUEST_SECONDS)

    async def read_users(self, known: Mapping[str, int]) -> tuple[int, dict[str, users.StoredUser]]:
        """Every list waits for this, so it goes straight to the driver where it can."""
        if isinstance(self._runner, _Postgres) and self.is_up:
            fetch = self._runner.direct.fetch(users.DIRECT_USERS, list(known), [*known.values()])
            if rows := await _within(REQUEST_SECONDS, fetch, self._outage):
                return users.users_of_rows(rows)
        return await self.read(users.read_users, known)

    async def write(self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """One transaction, committed when this returns."""
        return await self._call("write", lambda c: query(c, *args, **kwargs), REQUEST_SECONDS)

    async def scan(self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """A read of whole tables at one moment, on connections that requests do not wait for."""
        return await self._call("scan", lambda c: query(c, *args, **kwargs), SCAN_SECONDS)

    async def probe(self) -> None:
        ping = self._attempt("probe", lambda connection: execute(connection, "SELECT 1").scalar())
        try:
            await _within(PROBE_SECONDS, ping)
        except DatabaseDown as error:
            if self.is_up:
                log.error("the database is down (%s)", type(error.__cause__ or error).__name__)
                self._outage.set_result(None)
        else:
            if not self.is_up:
                log.info("the database is back")
                await self._runner.drop_connections()
                self._outage = asyncio.get_running_loop().create_future()

    async def close(self) -> None:
        if self.is_up:
            await asyncio.wait([asyncio.create_task(self._runner.close())], timeout=PROBE_SECONDS)

    async def _call(self, kind: str, query: Callable[[Connection], T], seconds: float) -> T:
        if not self.is_up:
            raise DatabaseDown
        return await _within(seconds, self._attempt(kind, query), self._outage)

    async def _attempt(self, kind: str, query: Callable[[Connection], T]) -> T:
        try:
            try:
                return await self._runner.run(kind, query)
            except exc.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                # The pool held a connection from before a restart. Every write is repeatable.
                return await self._runner.run(kind, query)
        except exc.ProgrammingError, exc.IntegrityError, exc.DataError:
            raise
        except (exc.DBAPIError, exc.TimeoutError, OSError, Unavailable) as error:
            if kind != "probe":
                log.warning("a query failed: %s", getattr(error, "orig", error))
            raise DatabaseDown from error


async def _within[T](seconds: float, work: Awaitable[T], *interruptions: asyncio.Future[Any]) -> T:
    """Unlike `asyncio.timeout`, does not wait for a hung server to confirm the cancellation."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait(
            (task, *interruptions), timeout=seconds, return_when=asyncio.FIRST_COMPLETED
        )
        if task.done():
            return task.result()
        raise DatabaseDown
    finally:
        if task.cancel():
            task.add_done_callback(lambda done: done.cancelled() or done.exception())


class _Postgres:
    def __init__(self, url: str) -> None:
        self._url = url
        self.direct = _Direct(partial(self._connect, KEYED_SESSION))
        self._engines = {
            "read": self._engine("AUTOCOMMIT", 4, KEYED_SESSION),
            "write": self._engine("READ COMMITTED", 4, KEYED_SESSION),
            "scan": self._engine("REPEATABLE READ", 2, "SET jit = off"),
            "probe": self._engine("AUTOCOMMIT", 1, "SELECT 1"),
        }

    async def run(self, kind: str, query: Callable[[Connection], T]) -> T:
        async with self._engines[kind].connect() as connection:
            return await connection.run_sync(_committed, query)

    async def drop_connections(self) -> None:
        self.direct.drop()
        for engine in self._engines.values():
            await engine.dispose(close=False)

    async def close(self) -> None:
        self.direct.drop()
        for engine in self._engines.values():
            await engine.dispose()

    def _engine(self, isolation: str, size: int, session: str) -> AsyncEngine:
        return create_async_engine(
            "postgresql+asyncpg://",
            async_creator=partial(self._connect, session),
            isolation_level=isolation,
            pool_size=size,
            max_overflow=1,
            pool_reset_on_return=None,
            hide_parameters=True,
        )

    async def _connect(self, session: str) -> Any:
        import asyncpg

        try:
            connection = await asyncpg.connect(self._url, timeout=5)
            await connection.execute(session)
        except (asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise ConnectionError(str(error)) from error
        return connection


class _Direct:
    """One connection without SQLAlchemy, which takes four times as long as the driver."""

    def __init__(self, connect: Callable[[], Awaitable[Any]]) -> None:
        self._connect = connect
        self._connection: Any = None
        self._is_busy = False

    async def fetch(self, sql: str, *parameters: object) -> list[Any]:
        """No rows if it is busy or fails. The usual way then retries, and words the error."""
        if self._is_busy:
            return []
        self._is_busy = True
        rows: list[Any] = []
        try:
            with suppress(Exception):
                self._connection = self._connection or await self._connect()
                rows = await self._connection.fetch(sql, *parameters)
            return rows
        finally:
            self._is_busy = False
            if not rows:  # also when cancelled
                self.drop()

    def drop(self) -> None:
        if self._connection:
            self._connection.terminate()
        self._connection = None


def _committed[T](connection: Connection, query: Callable[[Connection], T]) -> T:
    with connection.begin():
        return query(connection)


class _Sqlite:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Queueing here is fairer than SQLite's sleep and retry, and leaves threads for readers.
        self._writer = asyncio.Lock()

    async def run(self, kind: str, query: Callable[[Connection], T]) -> T:
        def within(transaction: Callable[[], AbstractContextManager[Connection]]) -> T:
            with transaction() as connection:
                return query(connection)

        if kind == "write":
            async with self._writer:
                return await asyncio.to_thread(within, self._database.write)
        if kind == "scan":
            return await asyncio.to_thread(within, self._database.read)
        # In WAL mode a read waits for no one, and takes less time than a change of thread.
        await asyncio.sleep(0)
        return within(self._database.read)

    async def drop_connections(self) -> None:
        self._database.engine.dispose()

    close = drop_connections
