"""What Postgres and SQLite spell differently, and the values that every table shares."""

import secrets
import threading
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import orjson
from cachetools import LRUCache, cached
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    CursorResult,
    Insert,
    Integer,
    Subquery,
    Table,
    Text,
    TypeDecorator,
    Update,
    bindparam,
    cast,
    literal_column,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import NullType, TypeEngine

from siren_model.arrays import Floats

type Write = Insert | Update

MICROSECONDS = 1_000_000
_DAY = 86_400 * MICROSECONDS
_DAYS_BACK = 2**20  # both databases round a negative quotient up
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


def to_datetime(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _TICK


def to_microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _TICK


def day_of[T: (int, ColumnElement[int])](microseconds: T) -> T:
    """Days since 1970, of a number or of a column."""
    return (microseconds + _DAYS_BACK * _DAY) // _DAY - _DAYS_BACK


def new_revision() -> int:
    """Random, because a counter would repeat after an erasure or a restore."""
    return 1 + secrets.randbits(62)


def is_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes ON CONFLICT. SQLite needs a WHERE in any SELECT that feeds it."""
    return postgresql.insert(table) if is_postgres(connection) else sqlite.insert(table)


def built_once[**P, T](build: Callable[P, T]) -> Callable[P, T]:
    """For a function from a connection and tables to a statement that runs in every commit.

    Building a statement takes longer than running it.
    """

    def key(connection: Connection, *arguments: object) -> tuple[object, ...]:
        return (connection.dialect.name, *arguments)

    return cached(LRUCache(32), key, threading.Lock())(build)


def given(label: str = "given", /, **columns: type[TypeEngine[Any]] | TypeEngine[Any]) -> Subquery:
    """A table of the rows that the statement is run with: `execute(statement, rows(...))`.

    They travel as one JSON text, so the statement does not depend on how many they are.
    Where a statement has two, a `label` tells them apart.
    """
    fields = (
        cast(_field(literal_column("given_row.value"), literal_column(str(at))), kind).label(name)
        for at, (name, kind) in enumerate(columns.items())
    )
    source = _elements(bindparam(f"{label}_rows", type_=Text)).table_valued(
        "value", name="given_row"
    )
    # The limit cuts nothing off. It tells the planner when the rows are few.
    size = bindparam(f"{label}_size", type_=Integer)
    return select(*fields).select_from(source).limit(size).subquery(label)


def rows(values: Iterable[Iterable[Any]], label: str = "given") -> dict[str, Any]:
    """The parameters of a statement that reads `given`."""
    listed = list(map(tuple, values))
    return {f"{label}_rows": orjson.dumps(listed).decode(), f"{label}_size": len(listed)}


def execute_together(
    connection: Connection, parameters: dict[str, Any], *statements: Write
) -> CursorResult[*tuple[Any, ...]]:
    """Writes of which none reads what an earlier one wrote. Returns the last one's result.

    Postgres takes them as one statement, since a round trip costs more than a small write.
    """
    if is_postgres(connection):
        return connection.execute(_combined(connection, *statements), parameters)
    results = [connection.execute(each, parameters) for each in statements]
    return results[-1]


@built_once
def _combined(_: Connection, *statements: Write) -> Write:
    return statements[-1].add_cte(*(each.cte() for each in statements[:-1]))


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


class gather_each(FunctionElement[list[Any]]):
    """As `gather`, for several columns: a list of lists, or of Nones if there are no rows."""

    type = _Json()
    inherit_cache = True


class _Packed(TypeDecorator[Floats]):
    impl = NullType
    cache_ok = True

    def process_result_value(self, value: bytes | str | None, dialect: object) -> Floats:
        if isinstance(value, str):
            return np.array(orjson.loads(value), np.float64).T.ravel()
        return np.frombuffer(value or b"", ">f8").astype(np.float64)


class pack(FunctionElement[Floats]):
    """Collects columns of numbers into one flat array, row after row, with NaN for NULL."""

    type = _Packed()
    inherit_cache = True


class greatest(FunctionElement[int]):
    type = BigInteger()
    inherit_cache = True


class _elements(FunctionElement[Any]):
    name = "elements"
    inherit_cache = True


class _field(FunctionElement[Any]):
    inherit_cache = True


def _spell(function: type[FunctionElement[Any]], **spellings: Callable[..., str]) -> None:
    """Tells SQLAlchemy how each database writes the function, given the SQL of its arguments."""

    @compiles(function)
    def _(element: FunctionElement[Any], compiler: SQLCompiler, **options: Any) -> str:
        arguments = (compiler.process(each, **options) for each in element.clauses)
        return spellings[compiler.dialect.name](*arguments)


def _postgres_lists(*columns: str) -> str:
    return f"CAST(json_build_array({', '.join(f'array_agg({c})' for c in columns)}) AS text)"


def _sqlite_lists(*columns: str) -> str:
    return f"json_array({', '.join(f'json_group_array({c})' for c in columns)})"


def _postgres_bytes(*columns: str) -> str:
    numbers = (f"float8send(coalesce(CAST({c} AS float8), 'NaN'))" for c in columns)
    return f"string_agg({' || '.join(numbers)}, '')"


_spell(
    clock,
    postgresql=lambda: "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS bigint)",
    sqlite=lambda: "clock_microseconds()",
)
_spell(
    gather,
    postgresql="CAST(array_to_json(array_agg({})) AS text)".format,
    sqlite="json_group_array({})".format,
)
_spell(gather_each, postgresql=_postgres_lists, sqlite=_sqlite_lists)
_spell(pack, postgresql=_postgres_bytes, sqlite=_sqlite_lists)
_spell(greatest, postgresql="greatest({}, {})".format, sqlite="max({}, {})".format)
_spell(
    _elements,
    postgresql="jsonb_array_elements(CAST({} AS jsonb))".format,
    sqlite="json_each({})".format,
)
_spell(_field, postgresql="({} ->> {})".format, sqlite="json_extract({}, '$[{}]')".format)
