"""What the log adds up to, day by day. Reports read only these, and they outlive the log."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Table,
    cast,
    delete,
    func,
    insert,
    select,
    true,
    update,
)

from siren_service.store import item_samples
from siren_service.store.impressions import Credit, Group, NewList
from siren_service.store.schema.catalogue import items
from siren_service.store.schema.results import (
    daily_credits,
    daily_dropped,
    daily_items,
    daily_lists,
    results_state,
)
from siren_service.store.sql import clock, given, rows, upsert

SAMPLES_PER_MERGE = 200


class Totals(NamedTuple):
    """Rows for a range of days. Where a row has a group, it is its first four values."""

    lists: Sequence[Sequence[Any]]  # group, lists, items shown, new items shown
    lengths: dict[int, int]  # how many lists had each length
    credits: Sequence[Sequence[Any]]  # group, kind, events, value
    positions: Sequence[Sequence[Any]]  # position, kind, events, value
    samples: Sequence[Sequence[Any]]  # group, sample of items
    dropped: int
    catalogue_size: int
    simulated_until: int


def count_lists(
    connection: Connection, group: Group, lists: Sequence[NewList], sign: int = 1
) -> None:
    """A sign of -1 takes them back."""
    shown = [item_ids for _, _, _, item_ids, _ in lists]
    lengths, new_items = Counter(map(len, shown)), Counter[int]()
    for _, _, _, item_ids, new in lists:
        if new:
            new_items[len(item_ids)] += new
    sums = [(*group, length, sign * n, sign * new_items[length]) for length, n in lengths.items()]
    _add(connection, daily_lists, sums)
    _add_sample(connection, group, item_samples.sample_of(Counter(chain(*shown)), sign))


def count_credits(
    connection: Connection, credits: Iterable[tuple[Group, Credit]], sign: int = 1
) -> None:
    values = defaultdict(list)
    for group, credit in credits:
        values[*group, credit.kind, credit.position].append(credit.value)
    sums = [(*key, sign * len(each), sign * sum(each)) for key, each in values.items()]
    _add(connection, daily_credits, sums)


def count_dropped(connection: Connection, day: str, lists: int) -> None:
    _add(connection, daily_dropped, [(day, lists)])


def merge_samples(connection: Connection) -> bool:
    """Leave each group one sample. Says whether more are left. Call with the results locked."""
    room, key = SAMPLES_PER_MERGE, _group_of(daily_items)
    unmerged = connection.execute(select(*key).group_by(*key).having(func.count() > 1)).all()
    for group in map(Group._make, unmerged):
        take = delete(daily_items).filter_by(**group._asdict()).returning(daily_items.c.sample)
        samples = connection.scalars(take).all()
        _add_sample(connection, group, item_samples.merge(samples))
        if (room := room - len(samples)) <= 0:
            return True
    return False


def mark_simulated(connection: Connection) -> None:
    """Label all results up to now as simulated."""
    connection.execute(update(results_state).values(simulated_until=clock()))


def simulated_until(connection: Connection) -> int:
    return connection.scalar(select(results_state.c.simulated_until)) or 0


def read_totals(connection: Connection, first_day: str, last_day: str, **only: str) -> Totals:
    """`only` may name a placement and a model."""

    def on_the_days(table: Table) -> ColumnElement[bool]:
        return (table.c.day >= first_day) & (table.c.day <= last_day)

    def wanted(table: Table) -> list[ColumnElement[bool]]:
        chosen = (table.c[name] == value for name, value in only.items())
        return [on_the_days(table), *chosen]

    def sums(table: Table, by: Sequence[Any], *added: ColumnElement[Any]) -> Sequence[Any]:
        # Rows that add up to nothing are left by lists that were taken back.
        query = select(*by, *added).where(*wanted(table)).group_by(*by).having(added[0] > 0)
        return connection.execute(query).all()

    listed, credited = daily_lists.c, daily_credits.c
    lists = map(_count, (listed.lists, listed.lists * listed.length, listed.new_items))
    events = (_count(credited.events), func.sum(credited.value))
    dropped = select(_count(daily_dropped.c.lists))
    on_offer = select(func.count()).where(items.c.available, ~items.c.deleted)
    return Totals(
        sums(daily_lists, _group_of(daily_lists), *lists),
        dict(sums(daily_lists, [listed.length], _count(listed.lists))),
        sums(daily_credits, [*_group_of(daily_credits), credited.kind], *events),
        sums(daily_credits, [credited.position, credited.kind], *events),
        connection.execute(select(daily_items).where(*wanted(daily_items))).all(),
        connection.scalar(dropped.where(on_the_days(daily_dropped))) or 0,
        connection.scalar(on_offer) or 0,
        simulated_until(connection),
    )


def _group_of(table: Table) -> list[ColumnElement[str]]:
    return [table.c[name] for name in Group._fields]


def _count(column: ColumnElement[int]) -> ColumnElement[int]:
    return cast(func.sum(column), BigInteger)  # Postgres would give a decimal


def _add(connection: Connection, table: Table, sums: Sequence[Sequence[Any]]) -> None:
    """Add rows of the table's columns to the rows that have the same key."""
    if not sums:
        return
    source = select(given(**{column.name: column.type for column in table.c})).where(true())
    new = upsert(connection, table).from_select(list(table.c), source)
    added = {c.name: c + new.excluded[c.name] for c in table.c if not c.primary_key}
    connection.execute(
        new.on_conflict_do_update(index_elements=table.primary_key, set_=added), rows(sums)
    )


def _add_sample(connection: Connection, group: Group, sample: bytes) -> None:
    connection.execute(insert(daily_items), {**group._asdict(), "sample": sample})
