"""Many ratings, events or items in, in short transactions, while the API goes on serving."""

import csv
import io
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import batched
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, MetaData, Table, text
from sqlalchemy.exc import OperationalError
from tqdm import tqdm

from siren_model.data.kinds import Kinds
from siren_model.data.scale import Scale
from siren_service.attributes import AttributeType
from siren_service.errors import Conflict
from siren_service.store import kinds
from siren_service.store.catalogue import create_items, edit_items, get_items
from siren_service.store.changes import request_recount
from siren_service.store.database import Database
from siren_service.store.events import store_new
from siren_service.store.ratings import store_newest
from siren_service.store.results_queue import NewFeedback, horizon, queue_feedback
from siren_service.store.schema.feedback import UNDATED, event_totals, events, ratings
from siren_service.store.sql import is_postgres
from siren_service.store.state import lock_state, store_scale
from siren_service.store.users import lock_users, touch_users

# Few enough that a post waits only a moment. On SQLite every post waits.
POSTGRES_BATCH, SQLITE_BATCH, ITEM_BATCH = 40_000, 20_000, 4_000
POSTGRES_WRITERS = 2  # one copies while the other prepares or commits
# From this many rows, the live counts are made afresh instead of following each row.
LARGE_IMPORT = 50_000
ANALYZE_AFTER = 10_000  # changed rows
CATALOGUE_TABLES = ("items", "titles")
FEEDBACK_TABLES = ("users", "items", "ratings", "events", "event_totals")
SQLITE_LONGEST_RETRY_SECONDS = 0.1
KEY = "\0"  # in a line of CSV, stands for the user's key; no id holds it


class Source(NamedTuple):
    """A DuckDB table of distinct ratings or events, sorted by user."""

    noun: str  # "rating" or "event"
    table: str
    total: int
    query: Callable[[str], Iterable[Any]]  # may be called from several threads


class _Copy(NamedTuple):
    """Rows travel as CSV: a million Python tuples cost more than Postgres needs to store them."""

    table: Table
    fields: Mapping[str, str]  # column: its text, from a row of `rows`
    rows: str = "{}"  # a query over the batch

    def lines_by_user(self, source: Source, batch: str) -> dict[str, str]:
        line = ", ',', ".join(["chr(0)", *self.fields.values()])
        lines = f"string_agg(concat({line}, chr(10)), '')"
        return dict(
            source.query(f"SELECT user_id, {lines} FROM {self.rows.format(batch)} GROUP BY 1")
        )


_ITEM, _EVENT_ID = (f"""'"', replace({c}, '"', '""'), '"'""" for c in ("item_id", "event_id"))
_TIME = f"coalesce(moment, {UNDATED})"
_RATINGS = _Copy(ratings, {"item_id": _ITEM, "rating": "rating", "rated_at": "moment"})
_EVENTS = _Copy(
    events,
    {"occurred_at": _TIME, "item_id": _ITEM, "kind": "kind", "event_id": _EVENT_ID}
    | {"count": "count", "value": "value"},
)
_TOTALS = _Copy(
    event_totals,
    {"item_id": _ITEM, "kind": "kind", "occurrences": "n", "count": "count", "last_at": _TIME},
    """(SELECT user_id, item_id, kind, count(*) AS n, sum(count) AS count, max(moment) AS moment
        FROM {} GROUP BY ALL)""",
)


@contextmanager
def short_transaction(database: Database) -> Iterator[Connection]:
    """One of many in a row."""
    with database.write() as connection:
        started = time.monotonic()
        yield connection
    if not database.is_postgres:
        # SQLite's writers do not queue. They retry, at intervals of up to half the time waited.
        time.sleep(min((time.monotonic() - started) / 2, SQLITE_LONGEST_RETRY_SECONDS) + 0.002)


def keep_meanings(
    database: Database,
    expected: Scale | None,
    scale: Scale | None,
    vocabulary: Kinds,
    kind_names: Iterable[str],
) -> None:
    """Store the scale and the site's own kinds, before the rows that depend on them."""
    with short_transaction(database) as connection:
        present = lock_state(connection).scale
        if scale and present is None:
            store_scale(connection, scale)
        elif scale and present not in (expected, scale):
            raise Conflict(f"the scale became {present} while the files were read: import again")
        kinds.remember(connection, vocabulary, kind_names)


def merge_feedback(database: Database, source: Source) -> int:
    """Returns how many rows were added or changed."""
    item_ids = source.query(f"SELECT DISTINCT item_id FROM {source.table} ORDER BY 1")
    for some in batched((item_id for (item_id,) in item_ids), ITEM_BATCH, strict=False):
        with short_transaction(database) as connection:
            create_items(connection, some)
    size = POSTGRES_BATCH if database.is_postgres else SQLITE_BATCH
    # From each half in turn: neighbours may share a user, and would wait for each other.
    [(last,)] = source.query(f"SELECT max(rowid) FROM {source.table}")
    starts = range(0, last + 1, size)
    half = len(starts[::2]) * size
    batches = [
        f"(FROM {source.table} WHERE rowid >= {start} AND rowid < {start + size})"
        for start in sorted(starts, key=lambda start: start % half)
    ]
    with ThreadPoolExecutor(POSTGRES_WRITERS if database.is_postgres else 1) as writers:
        merged = writers.map(lambda batch: _merge_batch(database, source, batch), batches)
        changed = sum(_with_progress(merged, len(batches)))
    if changed >= ANALYZE_AFTER:
        analyze(database, FEEDBACK_TABLES)
    return changed


def _merge_batch(database: Database, source: Source, batch: str) -> int:
    is_large, copy = source.total >= LARGE_IMPORT, _EVENTS if source.noun == "event" else _RATINGS
    sizes = list(source.query(f"SELECT user_id, count(*), max({_TIME}) FROM {batch} GROUP BY 1"))
    lines = copy.lines_by_user(source, batch)
    totals = _TOTALS.lines_by_user(source, batch) if is_large and copy is _EVENTS else {}
    with short_transaction(database) as connection:
        users, since = lock_users(connection, lines), horizon(connection)

        def keyed(texts: Mapping[str, str], user_ids: Iterable[str]) -> str:
            return "".join(texts[each].replace(KEY, str(users[each].key)) for each in user_ids)

        # The rows of a new user have nothing to conflict with. Recent ones may still need their
        # time clamped, or to be credited to a list.
        direct = {
            user_id: count
            for user_id, count, newest in sorted(sizes)
            if is_large and not users[user_id].writes
            if newest < min(users[user_id].locked_at, since or users[user_id].locked_at)
        }
        changes = Counter({users[user_id].key: count for user_id, count in direct.items()})
        if direct:
            _copy(connection, copy.table, copy.fields, keyed(lines, direct))
        if direct and totals:
            _copy(connection, event_totals, _TOTALS.fields, keyed(totals, direct))
        if rest := keyed(lines, sorted(lines.keys() - direct.keys())):
            stored = _upsert(connection, copy, rest, note=not is_large)
            changes.update(row[0] for row in stored)
            if since is not None:
                ids = {user.key: user_id for user_id, user in users.items()}
                feedback = (_as_feedback(ids[row[0]], row) for row in stored)
                queue_feedback(connection, [each for each in feedback if each.at >= since])
        touch_users(connection, changes)
        if is_large and changes:
            request_recount(connection)
    return changes.total()


def _upsert(connection: Connection, copy: _Copy, lines: str, *, note: bool) -> Sequence[Any]:
    """By the same rules as a post. Returns the rows that were stored."""
    incoming = _INCOMING[copy.table]
    incoming.create(connection)
    _copy(connection, incoming, copy.fields, lines)
    stored = (store_new if copy is _EVENTS else store_newest)(connection, incoming, note=note)
    incoming.drop(connection)
    return stored


def _temporary(copy: _Copy) -> Table:
    columns = (Column(name, copy.table.c[name].type) for name in ("user_key", *copy.fields))
    return Table(f"incoming_{copy.table.name}", MetaData(), *columns, prefixes=["TEMPORARY"])


_INCOMING = {copy.table: _temporary(copy) for copy in (_RATINGS, _EVENTS)}


def _as_feedback(user_id: str, row: Any) -> NewFeedback:
    if "kind" in row._fields:
        return NewFeedback(user_id, row.item_id, row.kind, row.occurred_at, row.value, None)
    return NewFeedback(user_id, row.item_id, "rating", row.rated_at or UNDATED, row.rating, None)


def _copy(connection: Connection, table: Table, fields: Iterable[str], lines: str) -> None:
    names = ["user_key", *fields]
    target = f"{table.name} ({', '.join(names)})"
    if not is_postgres(connection):
        cells = zip(*csv.reader(io.StringIO(lines, newline="")), strict=True)
        types = (table.c[name].type.python_type for name in names)
        columns = (
            column if kind is str else [kind(cell) if cell else None for cell in column]
            for kind, column in zip(types, cells, strict=True)
        )
        insert = f"INSERT INTO {target} VALUES ({', '.join('?' * len(names))})"
        connection.exec_driver_sql(insert, list(zip(*columns, strict=True)))
        return
    import psycopg

    cursor: Any = connection.connection.cursor()
    try:
        with cursor, cursor.copy(f"COPY {target} FROM STDIN (FORMAT csv)") as copy:
            copy.write(lines)
    except psycopg.OperationalError as error:  # SQLAlchemy does not see this statement
        connection.invalidate()
        raise OperationalError("COPY", None, error) from error


def merge_items(
    database: Database, edits: Iterable[Mapping[str, Any]], types: Mapping[str, AttributeType]
) -> int:
    """Returns how many changed. A field that an edit lacks keeps its stored value."""
    changed = 0
    for some in _with_progress(batched(edits, ITEM_BATCH, strict=False)):
        with short_transaction(database) as connection:
            # An export shows a deleted item as unavailable, which must not bring it back.
            changed += edit_items(connection, some, revive=False, types=types)
    if changed >= ANALYZE_AFTER:
        analyze(database)
    return changed


def name_items(database: Database, titles: Iterable[Any]) -> int:
    """From pairs of id and title or None. Only items without a title take it. Returns how many."""
    changed, named = 0, (pair for pair in titles if pair[1])
    for some in map(dict, batched(named, ITEM_BATCH, strict=False)):
        with short_transaction(database) as connection:
            lock_state(connection)
            untitled = [item.item_id for item in get_items(connection, some) if not item.title]
            changed += edit_items(connection, ({"item_id": i, "title": some[i]} for i in untitled))
    return changed


def _with_progress[T](batches: Iterable[T], total: int | None = None) -> Iterable[T]:
    shown: Iterable[T] = tqdm(batches, "Storing", total, leave=False, unit=" batches", disable=None)
    return shown


def analyze(database: Database, tables: Sequence[str] = CATALOGUE_TABLES) -> None:
    """Until autovacuum comes round, Postgres would plan for the tables as they were."""
    if database.is_postgres:
        with database.write() as connection:
            # A tenth of the usual sample is plenty for look-ups by key.
            connection.execute(text("SET LOCAL default_statistics_target = 10"))
            connection.execute(text(f"ANALYZE (SKIP_LOCKED) {', '.join(tables)}"))
