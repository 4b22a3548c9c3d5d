"""What Postgres and SQLite spell differently, and the values that every table shares."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import orjson
from sqlalchemy import Connection, CursorResult, TextClause, text

type Rows = "CursorResult[*tuple[Any, ...]]"

MICROSECONDS = 1_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)

_CLOCK = {
    "postgresql": "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS bigint)",
    "sqlite": "clock_microseconds()",
}
_GATHER = {"postgresql": "array_agg", "sqlite": "json_group_array"}


def to_datetime(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _TICK


def to_microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _TICK


def new_revision() -> int:
    """Random, because a counter would repeat after an erasure or a restore."""
    return 1 + secrets.randbits(62)


def is_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def execute(connection: Connection, sql: str, **parameters: Any) -> Rows:
    """In the text, `{clock}` is the database's time and `{gather}(x)` collects a column."""
    return connection.execute(_statement(sql, connection.dialect.name, ()), parameters)


def execute_with_rows(
    connection: Connection, sql: str, columns: dict[str, Sequence[Any]], **parameters: Any
) -> Rows:
    """As `execute`, with `{given}` standing for a table of these columns, keyed "name type".

    The text does not depend on the number of rows, so it is prepared once.
    """
    if is_postgres(connection):
        parameters |= {f"column{n}": list(values) for n, values in enumerate(columns.values())}
    else:
        parameters["rows"] = orjson.dumps(list(zip(*columns.values(), strict=True))).decode()
    return connection.execute(_statement(sql, connection.dialect.name, (*columns,)), parameters)


def gathered(value: list[Any] | str | None) -> list[Any]:
    """The result of `{gather}`, which is far quicker to fetch than a row for each value."""
    return orjson.loads(value) if isinstance(value, str) else value or []


@cache
def _statement(sql: str, dialect: str, columns: tuple[str, ...]) -> TextClause:
    typed = list(enumerate(column.split() for column in columns))
    if dialect == "postgresql":
        arrays = ", ".join(f"CAST(:column{n} AS {kind}[])" for n, (_, kind) in typed)
        given = f"unnest({arrays}) AS given ({', '.join(name for _, (name, _) in typed)})"
    else:
        fields = ", ".join(f"json_extract(value, '$[{n}]') AS {name}" for n, (name, _) in typed)
        given = f"(SELECT {fields} FROM json_each(:rows)) AS given"
    return text(sql.format(given=given, clock=_CLOCK[dialect], gather=_GATHER[dialect]))
