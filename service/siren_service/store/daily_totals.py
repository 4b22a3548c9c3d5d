"""What the log adds up to, day by day. Reports read only these, and they outlive the log."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import Connection

from siren_service.store import item_samples
from siren_service.store.impressions import Credit, Group, Impression
from siren_service.store.sql import execute, execute_with_rows

SAMPLES_PER_MERGE = 1_000

_GROUP = "day, placement, model, source"
_IS_GROUP = "day = :day AND placement = :placement AND model = :model AND source = :source"


class Totals(NamedTuple):
    """Rows for a range of days. Where a row has a group, it is its first four values."""

    lists: Sequence[Sequence[Any]]  # group, lists, items shown, new items shown
    lengths: Sequence[Sequence[Any]]  # length, lists
    credits: Sequence[Sequence[Any]]  # group, kind, events, value
    positions: Sequence[Sequence[Any]]  # position, kind, events, value
    samples: Sequence[Sequence[Any]]  # group, sample of items
    dropped: int
    catalogue_size: int
    simulated_until: int


def count_lists(
    connection: Connection, group: Group, lists: Sequence[Impression], sign: int = 1
) -> None:
    """A sign of -1 takes them back."""
    shown = [each.item_ids for each in lists]
    lengths, new_items = Counter(map(len, shown)), Counter[int]()
    for each in lists:
        if each.new_items:
            new_items[len(each.item_ids)] += each.new_items
    execute_with_rows(
        connection,
        f"""INSERT INTO daily_lists ({_GROUP}, length, lists, new_items)
            SELECT :day, :placement, :model, :source, size, lists, fresh FROM {{given}} WHERE true
            ON CONFLICT ({_GROUP}, length) DO UPDATE
            SET lists = daily_lists.lists + excluded.lists,
                new_items = daily_lists.new_items + excluded.new_items""",
        {
            "size integer": list(lengths),
            "lists bigint": [sign * count for count in lengths.values()],
            "fresh bigint": [sign * new_items[length] for length in lengths],
        },
        **group._asdict(),
    )
    _add_sample(connection, group, item_samples.sample_of(Counter(chain(*shown)), sign))


def count_credits(
    connection: Connection, credits: Iterable[tuple[Group, Credit]], sign: int = 1
) -> None:
    values = defaultdict(list)
    for group, credit in credits:
        values[*group, credit.kind, credit.position].append(credit.value)
    if not values:
        return
    rows = [(*key, sign * len(each), sign * sum(each)) for key, each in values.items()]
    texts = [f"{name} text" for name in (*Group._fields, "kind")]
    names = (*texts, "place integer", "events bigint", "money float8")
    execute_with_rows(
        connection,
        f"""INSERT INTO daily_credits ({_GROUP}, kind, position, events, value)
            SELECT * FROM {{given}} WHERE true
            ON CONFLICT ({_GROUP}, kind, position) DO UPDATE
            SET events = daily_credits.events + excluded.events,
                value = daily_credits.value + excluded.value""",
        dict(zip(names, zip(*rows, strict=True), strict=True)),
    )


def count_dropped(connection: Connection, day: str, lists: int) -> None:
    execute(
        connection,
        """INSERT INTO daily_dropped (day, lists) VALUES (:day, :lists)
           ON CONFLICT (day) DO UPDATE SET lists = daily_dropped.lists + excluded.lists""",
        day=day,
        lists=lists,
    )


def merge_samples(connection: Connection) -> bool:
    """Leave each group one sample. Says whether more are left. Call with the results locked."""
    room = SAMPLES_PER_MERGE
    sql = f"SELECT {_GROUP} FROM daily_items GROUP BY {_GROUP} HAVING count(*) > 1"
    for group in map(Group._make, execute(connection, sql).all()):
        sql = f"DELETE FROM daily_items WHERE {_IS_GROUP} RETURNING sample"
        samples = execute(connection, sql, **group._asdict()).scalars().all()
        _add_sample(connection, group, item_samples.merge(samples))
        if (room := room - len(samples)) <= 0:
            return True
    return False


def mark_simulated(connection: Connection) -> None:
    """Label all results up to now as simulated."""
    execute(connection, "UPDATE results_state SET simulated_until = {clock}")


def simulated_until(connection: Connection) -> int:
    until: int = execute(connection, "SELECT simulated_until FROM results_state").scalar_one()
    return until


def read_totals(connection: Connection, first_day: str, last_day: str, **only: str) -> Totals:
    """`only` may name a placement and a model."""
    days = "day BETWEEN :first_day AND :last_day"
    where = " AND ".join([days, *(f"{name} = :{name}" for name in Group._fields if name in only)])

    def rows(sql: str) -> Sequence[Any]:
        return execute(connection, sql, first_day=first_day, last_day=last_day, **only).all()

    def sums(table: str, by: str, *terms: str) -> Sequence[Any]:
        # Postgres would give a sum of integers as a decimal.
        added = (f"CAST(sum({t}) AS {'float8' if t == 'value' else 'bigint'})" for t in terms)
        return rows(
            f"""SELECT {by}, {", ".join(added)} FROM {table} WHERE {where}
                GROUP BY {by} HAVING sum({terms[0]}) > 0"""
        )

    return Totals(
        sums("daily_lists", _GROUP, "lists", "lists * length", "new_items"),
        sums("daily_lists", "length", "lists"),
        sums("daily_credits", f"{_GROUP}, kind", "events", "value"),
        sums("daily_credits", "position, kind", "events", "value"),
        rows(f"SELECT {_GROUP}, sample FROM daily_items WHERE {where}"),
        int(rows(f"SELECT coalesce(sum(lists), 0) FROM daily_dropped WHERE {days}")[0][0]),
        rows("SELECT count(*) FROM items WHERE available AND NOT deleted")[0][0],
        simulated_until(connection),
    )


def _add_sample(connection: Connection, group: Group, sample: bytes) -> None:
    execute(
        connection,
        f"""INSERT INTO daily_items ({_GROUP}, sample)
            VALUES (:day, :placement, :model, :source, :sample)""",
        sample=sample,
        **group._asdict(),
    )
