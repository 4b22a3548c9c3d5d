"""Bring the schema up to date, one process at a time."""

from contextlib import ExitStack
from importlib.resources import files
from typing import TYPE_CHECKING

from filelock import FileLock
from sqlalchemy import inspect

from siren_service.errors import Conflict
from siren_service.store.schema import REVISION
from siren_service.store.sql import execute

if TYPE_CHECKING:
    from siren_service.store.database import Database

MIGRATION_LOCK = 0x5152454E01
# Not Alembic's default name, which a site's own schema in the same database may be using.
VERSION_TABLE = "siren_version"


def migrate(database: Database) -> None:
    with database.read() as connection:
        found = None
        if inspect(connection).has_table(VERSION_TABLE):
            found = execute(connection, f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if found == REVISION:
        return
    if found and found > REVISION:
        raise Conflict(
            f"the database's schema ({found}) is newer than this release knows ({REVISION}): "
            "upgrade siren-recommender"
        )
    _upgrade(database)


def _upgrade(database: Database) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    alembic = config.Config()
    alembic.set_main_option("script_location", str(files("siren_migrations")).replace("%", "%%"))
    with ExitStack() as stack:
        if not database.is_postgres:
            stack.enter_context(FileLock(f"{database.url.database}.migrate"))
            with database.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        connection = stack.enter_context(database.write())
        if database.is_postgres:
            execute(connection, "SELECT pg_advisory_xact_lock(:lock)", lock=MIGRATION_LOCK)
        alembic.attributes.update(connection=connection, version_table=VERSION_TABLE)
        command.upgrade(alembic, "head")
