"""Connections and transactions for commands. The API's are in async_database.py.

Nothing is left in a session, neither a setting nor a lock, so a pooler may share them out.
"""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, create_engine, event
from sqlalchemy.exc import DBAPIError, DisconnectionError
from sqlalchemy.pool import ConnectionPoolEntry

from siren_service.settings import ServiceSettings
from siren_service.store.address import database_address
from siren_service.store.failures import explained, reconnect_if_read_only
from siren_service.store.locks import try_lock
from siren_service.store.migrate import migrate

SQLITE_LOCK_WAIT_SECONDS = 30
IDLE_SECONDS = 3
# Either would end a transaction that only holds a lock. The second exists from Postgres 17.
_LIMIT_TRANSACTION = """
    SELECT set_config(name, '{}s', true) FROM pg_settings
    WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout');
    SET LOCAL tcp_keepalives_idle = 30
"""


class Database:
    def __init__(self, settings: ServiceSettings, lock_wait: float | None = None) -> None:
        """A statement that has waited `lock_wait` seconds for a lock raises `Locked`."""
        self.url, arguments = database_address(settings)
        self.is_postgres = self.url.drivername != "sqlite"
        self.schema = settings.database_schema if self.is_postgres else None
        self._local_settings = local_settings(self.schema, lock_wait)
        if self.is_postgres:
            self.engine = create_engine(self.url, connect_args=arguments, hide_parameters=True)
            event.listen(self.engine, "checkin", _note_idle)
            event.listen(self.engine, "checkout", _replace_if_idle)
            event.listen(self.engine, "handle_error", reconnect_if_read_only)
        else:
            Path(str(self.url.database)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.engine = create_engine(
                self.url,
                connect_args=arguments | {"timeout": lock_wait or SQLITE_LOCK_WAIT_SECONDS},
                pool_size=16,
                hide_parameters=True,
            )
            event.listen(self.engine, "connect", _prepare_sqlite)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Every query sees the same moment."""
        with self._transaction("REPEATABLE READ", "BEGIN") as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Committed at the end, or rolled back whole."""
        # A deferred SQLite transaction fails, rather than waits, when it turns to writing.
        with self._transaction("READ COMMITTED", "BEGIN IMMEDIATE") as connection:
            yield connection
            connection.commit()

    @contextmanager
    def exclusive(self, name: str, *, expiry: int = 0) -> Iterator[bool]:
        """Whether this process got the lock of that name, which it holds through the block.

        Postgres also frees it after `expiry` seconds, if that is given.
        """
        with (
            self._transaction("READ COMMITTED", "BEGIN") as connection,
            try_lock(connection, name) as held,
        ):
            if self.is_postgres:
                connection.exec_driver_sql(_LIMIT_TRANSACTION.format(expiry))
            try:
                yield held
            finally:
                # If the server has gone, so has the lock, and the work that was done stands.
                with suppress(DBAPIError):
                    connection.rollback()

    @contextmanager
    def _transaction(self, isolation: str, sqlite_begin: str) -> Iterator[Connection]:
        with explained(), self.engine.connect() as connection:
            postgres_begin = f"SET TRANSACTION ISOLATION LEVEL {isolation}; {self._local_settings}"
            begin = postgres_begin if self.is_postgres else sqlite_begin
            try:
                connection.exec_driver_sql(begin)
            except DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                connection.rollback()  # the pool held a connection from before a restart
                connection.exec_driver_sql(begin)
            yield connection


def local_settings(schema: str | None, lock_wait: float | None) -> str:
    """What each Postgres transaction starts with."""
    # Compiling takes longer than our queries do, and a few look-ups beat scanning a small table.
    statements = ["SET LOCAL jit = off", "SET LOCAL random_page_cost = 1.1"]
    if schema:
        statements.append(f'SET LOCAL search_path = "{schema}"')
    if lock_wait:
        statements.append(f"SET LOCAL lock_timeout = {round(1000 * lock_wait)}")
    return "; ".join(statements)


@contextmanager
def open_database(settings: ServiceSettings) -> Iterator[Database]:
    """The store, with its schema brought up to date."""
    database = Database(settings)
    try:
        migrate(database)
        yield database
    finally:
        database.engine.dispose()


def prepare_database(settings: ServiceSettings) -> None:
    with open_database(settings):
        pass


def _note_idle(_: object, entry: ConnectionPoolEntry) -> None:
    entry.info["idle_since"] = time.monotonic()


def _replace_if_idle(_: object, entry: ConnectionPoolEntry, __: object) -> None:
    """A NAT drops idle connections in silence, and even a ping on one would hang."""
    if time.monotonic() - entry.info.pop("idle_since", math.inf) > IDLE_SECONDS:
        raise DisconnectionError


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute("PRAGMA journal_size_limit = 67108864")
    connection.create_function("clock_microseconds", 0, lambda: time.time_ns() // 1000)
