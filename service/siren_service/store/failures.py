"""What the drivers' errors mean for whoever is waiting."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import exc
from sqlalchemy.engine import ExceptionContext

from siren_service.errors import DatabaseDown, Unavailable

LOCK_TIMEOUT, DEADLOCK, READ_ONLY, NO_RIGHT = "55P03", "40P01", "25006", "42501"  # SQLSTATEs


class Locked(DatabaseDown):
    """Another transaction holds what is needed. Nothing was written."""

    def __init__(self) -> None:
        Unavailable.__init__(self, "another transaction holds a lock that this needs")


class ReadOnly(DatabaseDown):
    def __init__(self) -> None:
        Unavailable.__init__(self, "the database is read-only")


@contextmanager
def explained() -> Iterator[None]:
    """Turns what is wrong with the database into `Unavailable`. A wrong query passes through."""
    try:
        yield
    except exc.DBAPIError as error:
        state = getattr(error.orig, "sqlstate", None)
        sqlite_code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        if state in (LOCK_TIMEOUT, DEADLOCK) or sqlite_code == sqlite3.SQLITE_BUSY:
            raise Locked from error
        if state == READ_ONLY or sqlite_code == sqlite3.SQLITE_READONLY:
            raise ReadOnly from error
        cause = str(error.orig).strip().partition("\n")[0]
        if state == NO_RIGHT:
            raise Unavailable(
                f"the database refuses this role: {cause}. Grant it that right, or set "
                "SIREN_DATABASE_SCHEMA to a schema that it owns"
            ) from error
        if isinstance(error, exc.ProgrammingError | exc.IntegrityError | exc.DataError):
            raise
        raise Unavailable(f"the database cannot be used: {cause}") from error


def reconnect_if_read_only(context: ExceptionContext) -> None:
    """After a failover, old connections stay with the server that is now a replica."""
    if getattr(context.original_exception, "sqlstate", None) == READ_ONLY:
        context.is_disconnect = True
