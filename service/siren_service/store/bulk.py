"""Many ratings or items in, in short transactions, and all of them out."""

import csv
import io
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from siren_service.store.catalogue import Item, get_items, page_of_items, put_items
from siren_service.store.database import Database
from siren_service.store.ratings import NEWEST_WINS, lock_users, touch_users
from siren_service.store.sql import execute, execute_with_rows, is_postgres
from siren_service.store.state import lock_state

# A user's id, how many ratings, and these as CSV lines of KEY, item id, rating and time, no item
# twice. Text, because a million Python tuples cost more than Postgres needs to store them.
UserRatings = tuple[str, int, str]
KEY = "\0"  # stands for the user's key; no id holds it

PAGE = 10_000
SQLITE_LONGEST_RETRY_SECONDS = 0.1


def ratings_per_turn(database: Database) -> int:
    """Few enough that a post waits only a moment. On SQLite every post waits."""
    return 40_000 if database.is_postgres else 20_000


@contextmanager
def turn(database: Database) -> Iterator[Connection]:
    """One of many transactions in a row."""
    with database.write() as connection:
        started = time.monotonic()
        yield connection
    if not database.is_postgres:
        # SQLite's writers do not queue. They retry, at intervals of up to half the time waited.
        time.sleep(min((time.monotonic() - started) / 2, SQLITE_LONGEST_RETRY_SECONDS) + 0.002)


def merge_ratings(connection: Connection, batch: Sequence[UserRatings]) -> int:
    """Returns how many were added or changed. The items must exist."""
    user_ids = [user_id for user_id, _, _ in batch]
    lock_users(connection, user_ids)
    found: Iterable[Any] = execute_with_rows(
        connection,
        "SELECT users.id, key, writes FROM {given} JOIN users ON users.id = given.id",
        {"id text": user_ids},
    ).all()
    users = {user_id: (key, writes) for user_id, key, writes in found}
    changes: Counter[int] = Counter()
    first: list[str] = []
    later: list[str] = []
    for user_id, count, lines in batch:
        key, writes = users[user_id]
        (later if writes else first).append(lines.replace(KEY, str(key)))
        if not writes:  # a locked user who never rated has nothing to conflict with
            changes[key] = count
    if first:
        _copy(connection, "ratings", "".join(first))
    if later:
        changes.update(_upsert(connection, "".join(later)))
    touch_users(connection, changes)
    return changes.total()


def _upsert(connection: Connection, lines: str) -> Sequence[int]:
    """The user's key for each rating that changed."""
    execute(connection, "CREATE TEMPORARY TABLE incoming AS SELECT * FROM ratings LIMIT 0")
    _copy(connection, "incoming", lines)
    changed = execute(
        connection,
        f"INSERT INTO ratings SELECT * FROM incoming WHERE true {NEWEST_WINS} RETURNING user_key",
        now=None,
    )
    keys: Sequence[int] = changed.scalars().all()
    execute(connection, "DROP TABLE incoming")
    return keys


def _copy(connection: Connection, table: str, lines: str) -> None:
    target = f"{table} (user_key, item_id, rating, rated_at)"
    if not is_postgres(connection):
        rows = [
            (int(key), item_id, float(rating), int(rated_at) if rated_at else None)
            for key, item_id, rating, rated_at in csv.reader(io.StringIO(lines, newline=""))
        ]
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES (?, ?, ?, ?)", rows)
        return
    import psycopg

    cursor: Any = connection.connection.cursor()
    try:
        with cursor, cursor.copy(f"COPY {target} FROM STDIN (FORMAT csv)") as copy:
            copy.write(lines)
    except psycopg.OperationalError as error:  # SQLAlchemy does not see this statement
        connection.invalidate()
        raise OperationalError("COPY", None, error) from error


def merge_items(connection: Connection, edits: Sequence[Mapping[str, Any]]) -> int:
    """Each edit has `item_id` and some fields of Item; the others keep their stored value."""
    lock_state(connection)
    item_ids, blank = [edit["item_id"] for edit in edits], Item("", None, (), True)
    stored = {item.item_id: item for item in get_items(connection, item_ids)}
    items = (stored.get(edit["item_id"], blank)._replace(**edit) for edit in edits)
    # An export shows a deleted item as unavailable, which must not bring it back.
    hidden = [edit["item_id"] for edit in edits if edit.get("available") is False]
    gone = {item.item_id for item in get_items(connection, hidden, deleted=True)}
    return put_items(connection, (item for item in items if item.item_id not in gone))


def analyze(database: Database) -> None:
    """Until autovacuum comes round, Postgres would plan for the tables as they were."""
    if database.is_postgres:
        with database.write() as connection:
            # A tenth of the usual sample is plenty for look-ups by key.
            execute(connection, "SET LOCAL default_statistics_target = 10")
            execute(connection, "ANALYZE (SKIP_LOCKED) users, items, ratings")


def all_ratings(connection: Connection) -> Iterable[tuple[str, str, float, int | None]]:
    """User id, item id, rating and time, in order of the ids."""
    rows: Any = execute(
        connection.execution_options(yield_per=PAGE),
        """SELECT users.id, item_id, rating, rated_at FROM users JOIN ratings ON user_key = key
           ORDER BY users.id, item_id""",
    )
    for page in rows.partitions(PAGE):
        yield from page


def all_items(connection: Connection) -> Iterator[Item]:
    """With deleted ones, as unavailable: elsewhere, their ratings would put them back on sale."""
    after = ""
    while page := page_of_items(connection, after, PAGE, deleted_too=True):
        yield from page
        after = page[-1].item_id
