"""Named locks, which are freed when their holder dies."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout
from sqlalchemy import BigInteger, Connection, cast, func, select

from siren_service.store.sql import is_postgres

LOCK_NUMBERS = 0x5152454E << 32  # the first of our advisory locks


@contextmanager
def try_lock(connection: Connection, name: str) -> Iterator[bool]:
    """Whether the lock was free. On Postgres it is then held until the transaction ends.

    A session's lock would not do: a pooler lends the session to others, and keeps it open.
    """
    if is_postgres(connection):
        schema = connection.scalar(select(func.current_schema()))
        number = LOCK_NUMBERS + zlib.crc32(f"{schema}.{name}".encode())
        yield bool(
            connection.scalar(select(func.pg_try_advisory_xact_lock(cast(number, BigInteger))))
        )
        return
    lock = FileLock(f"{connection.engine.url.database}.{name}", timeout=0)
    with suppress(Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        lock.release()
