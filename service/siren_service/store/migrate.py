"""Bring the schema up to date, one process at a time."""

from contextlib import AbstractContextManager, ExitStack
from importlib.resources import files
from typing import Protocol

from filelock import FileLock
from sqlalchemy import BigInteger, Connection, Engine, cast, column, func, inspect, select, table
from sqlalchemy.exc import DBAPIError
from sqlalchemy.schema import CreateSchema

from siren_service.errors import Conflict
from siren_service.store.failures import explained
from siren_service.store.schema import REVISION

MIGRATION_LOCK = 0x5152454E01
# Not Alembic's default name, which a site's own schema in the same database may be using.
VERSION_TABLE = "siren_version"
OWN_SCHEMA = "Set SIREN_DATABASE_SCHEMA=siren to keep the tables in a schema of their own"


class Database(Protocol):
    engine: Engine
    is_postgres: bool
    schema: str | None

    def read(self) -> AbstractContextManager[Connection]: ...
    def write(self) -> AbstractContextManager[Connection]: ...


def migrate(database: Database) -> None:
    if not database.is_postgres:
        _use_write_ahead_log(database)
    with database.read() as connection:
        if database.is_postgres:
            _check_encoding(connection)
        found = None
        if inspect(connection).has_table(VERSION_TABLE):
            found = connection.scalar(select(table(VERSION_TABLE, column("version_num"))))
    if found == REVISION:
        return
    if found and found > REVISION:
        raise Conflict(
            f"the database's schema ({found}) is newer than this release knows ({REVISION}): "
            "upgrade siren-recommender"
        )
    try:
        _upgrade(database)
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) not in ("42P07", "42710", "3F000"):
            raise  # not a name that is taken, nor a search path with no schema to use
        cause = str(error.orig).partition("\n")[0]
        raise Conflict(f"the tables cannot be created: {cause}. {OWN_SCHEMA}") from None


def _use_write_ahead_log(database: Database) -> None:
    """Without it, readers wait for writers. A copy of the file may have lost the mode."""
    with explained(), database.engine.connect() as connection:
        if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
            with _file_lock(database):
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def _check_encoding(connection: Connection) -> None:
    encoding = connection.scalar(select(func.current_setting("server_encoding")))
    if encoding != "UTF8":
        raise Conflict(
            f"the database's encoding is {encoding}, and ids and titles need UTF8. Use one made "
            "with `createdb --encoding=UTF8 --locale=C --template=template0`"
        )


def _file_lock(database: Database) -> FileLock:
    return FileLock(f"{database.engine.url.database}.migrate")


def _upgrade(database: Database) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    alembic = config.Config()
    alembic.set_main_option("script_location", str(files("siren_migrations")).replace("%", "%%"))
    with ExitStack() as stack:
        if not database.is_postgres:
            stack.enter_context(_file_lock(database))
        connection = stack.enter_context(database.write())
        if database.is_postgres:
            connection.execute(select(func.pg_advisory_xact_lock(cast(MIGRATION_LOCK, BigInteger))))
        # IF NOT EXISTS would still need the right to create one.
        if database.schema and not inspect(connection).has_schema(database.schema):
            connection.execute(CreateSchema(database.schema))
        alembic.attributes.update(connection=connection, version_table=VERSION_TABLE)
        command.upgrade(alembic, "head")
