"""A Postgres connection for the one statement that every list waits for.

Through SQLAlchemy and its pool, that statement takes three times as long as on the driver.
"""

import asyncio
from typing import Any

import psycopg

from siren_service.errors import Unavailable


class DirectConnection:
    def __init__(self, arguments: dict[str, Any]) -> None:
        self._arguments = arguments
        self._cursor: psycopg.AsyncCursor[Any] | None = None
        self._lock = asyncio.Lock()

    async def scalar(self, sql: str, parameter: str) -> Any:
        async with self._lock:
            try:
                if self._cursor:
                    try:
                        return await _first(self._cursor, sql, parameter)
                    except psycopg.OperationalError:  # it may be from before a restart
                        await self.close()
                connection = await psycopg.AsyncConnection.connect(
                    autocommit=True, **self._arguments
                )
                self._cursor = connection.cursor()
                return await _first(self._cursor, sql, parameter)
            except psycopg.Error as error:
                raise Unavailable(str(error).strip().partition("\n")[0]) from error
            except asyncio.CancelledError:
                await self.close()  # the server may be hung
                raise

    async def close(self) -> None:
        cursor, self._cursor = self._cursor, None
        if cursor:
            await cursor.connection.close()


async def _first(cursor: psycopg.AsyncCursor[Any], sql: str, parameter: str) -> Any:
    await cursor.execute(sql, [parameter])
    return (await cursor.fetchall())[0][0]
