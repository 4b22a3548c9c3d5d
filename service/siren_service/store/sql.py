"""What Postgres and SQLite spell differently, and the values that every table shares."""

import secrets
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import orjson
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    CursorResult,
    Integer,
    Subquery,
    Table,
    Text,
    TextClause,
    TypeDecorator,
    bindparam,
    cast,
    literal_column,
    select,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeEngine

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


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes ON CONFLICT. SQLite needs a WHERE in any SELECT that feeds it."""
    return postgresql.insert(table) if is_postgres(connection) else sqlite.insert(table)


def given(**columns: type[TypeEngine[Any]] | TypeEngine[Any]) -> Subquery:
    """A table of the rows that the statement is run with: `execute(statement, rows(...))`.

    They travel as one JSON text, so the statement does not depend on how many they are.
    """
    fields = (
        cast(_field(literal_column("given_row.value"), literal_column(str(at))), kind).label(name)
        for at, (name, kind) in enumerate(columns.items())
    )
    source = _elements(bindparam("given_rows", type_=Text)).table_valued("value", name="given_row")
    # The limit cuts nothing off. It tells the planner when the rows are few.
    size = bindparam("given_size", type_=Integer)
    return select(*fields).select_from(source).limit(size).subquery("given")


def rows(values: Iterable[Iterable[Any]]) -> dict[str, Any]:
    """The parameters of a statement that reads `given`."""
    listed = list(map(tuple, values))
    return {"given_rows": orjson.dumps(listed).decode(), "given_size": len(listed)}


class clock(FunctionElement[int]):
    """The database's time, in microseconds."""

    type = BigInteger()
    inherit_cache = True


class _Json(TypeDecorator[list[Any]]):
    impl = Text
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: object) -> list[Any]:
        values: list[Any] = orjson.loads(value or "[]")
        return values


class gather(FunctionElement[list[Any]]):
    """Collects a column into one list, which is far quicker to fetch than a row for each value."""

    type = _Json()
    inherit_cache = True


class _elements(FunctionElement[Any]):
    name = "elements"
    inherit_cache = True


class _field(FunctionElement[Any]):
    inherit_cache = True


def _spell(function: type[FunctionElement[Any]], **spellings: str) -> None:
    @compiles(function)
    def _(element: FunctionElement[Any], compiler: SQLCompiler, **options: Any) -> str:
        arguments = (compiler.process(each, **options) for each in element.clauses)
        return spellings[compiler.dialect.name].format(*arguments)


_spell(
    clock,
    postgresql="CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS bigint)",
    sqlite="clock_microseconds()",
)
_spell(
    gather, postgresql="CAST(array_to_json(array_agg({})) AS text)", sqlite="json_group_array({})"
)
_spell(_elements, postgresql="jsonb_array_elements(CAST({} AS jsonb))", sqlite="json_each({})")
_spell(_field, postgresql="({} ->> {})", sqlite="json_extract({}, '$[{}]')")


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
