"""Connections and transactions for commands. The API's are in async_database.py."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, InterfaceError, OperationalError

from siren_model.errors import InputError
from siren_service.errors import RetrainRunning, Unavailable
from siren_service.settings import ServiceSettings
from siren_service.store.migrate import migrate
from siren_service.store.sql import execute

RETRAIN_LOCK = 0x5152454E02
SQLITE_LOCK_WAIT_SECONDS = 30


def database_url(settings: ServiceSettings) -> URL:
    try:
        url = make_url(settings.secret("database_url") or "sqlite://")
    except ArgumentError, ValueError:
        # The library's message may quote the password.
        raise InputError("SIREN_DATABASE_URL is not a valid URL") from None
    if url.get_backend_name() == "sqlite":
        return URL.create("sqlite", database=url.database or str(settings.home / "siren.db"))
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError("SIREN_DATABASE_URL must start with postgresql:// or sqlite://")
    if "@" in (url.host or ""):
        raise InputError("write an @ in SIREN_DATABASE_URL's password as %40")
    password = url.password or settings.secret("database_password") or None
    return url.set(drivername="postgresql", password=password)


class Database:
    def __init__(self, settings: ServiceSettings) -> None:
        self.url = database_url(settings)
        self.is_postgres = self.url.drivername == "postgresql"
        if self.is_postgres:
            self.engine = create_engine(
                self.url.set(drivername="postgresql+psycopg"),
                connect_args={"connect_timeout": 5, "keepalives_idle": 30},
                pool_pre_ping=True,
                hide_parameters=True,
            )
        else:
            Path(str(self.url.database)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.engine = create_engine(
                self.url,
                connect_args={"isolation_level": None, "timeout": SQLITE_LOCK_WAIT_SECONDS},
                pool_size=16,
                hide_parameters=True,
            )
            event.listen(self.engine, "connect", _prepare_sqlite)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Every query sees the same moment."""
        with self._connect() as connection:
            connection.exec_driver_sql(
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ" if self.is_postgres else "BEGIN"
            )
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Committed at the end, or rolled back whole."""
        with self._connect() as connection:
            if not self.is_postgres:
                # A deferred transaction fails, rather than waits, when it turns to writing.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextmanager
    def retrain_lock(self, patience: float = 0.5) -> Iterator[None]:
        """Held by one process at a time, and freed when that process dies.

        Waits `patience` seconds, since `is_retraining` holds it for a moment too.
        """
        if not self.is_postgres:
            try:
                held = FileLock(f"{self.url.database}.retrain", timeout=patience).acquire()
            except Timeout:
                raise RetrainRunning from None
            with held:
                yield
            return
        with self._connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            try:
                deadline, sql = time.monotonic() + patience, "SELECT pg_try_advisory_lock(:lock)"
                while not execute(connection, sql, lock=RETRAIN_LOCK).scalar():
                    if time.monotonic() >= deadline:
                        raise RetrainRunning
                    time.sleep(0.05)
                yield
            finally:
                connection.invalidate()  # closing the session frees the lock

    def is_retraining(self) -> bool:
        try:
            with self.retrain_lock(patience=0):
                return False
        except RetrainRunning:
            return True

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (OperationalError, InterfaceError) as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise Unavailable(f"the database cannot be used: {cause}") from error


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


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute("PRAGMA journal_size_limit = 67108864")
    connection.create_function(
        "translate", 3, lambda s, a, b: s and s.translate(str.maketrans(a, b))
    )
    connection.create_function("clock_microseconds", 0, lambda: time.time_ns() // 1000)
