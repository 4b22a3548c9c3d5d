"""The changes that are not counted yet, as the rows before them and the rows after."""

from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Integer,
    Table,
    Text,
    bindparam,
    delete,
    func,
    select,
)

from siren_model.arrays import Ints, Mask
from siren_model.data.kinds import BUILT_IN
from siren_model.data.popularity import FULL_ACCOUNT
from siren_service.store.feedback_rows import FeedbackRows, RowReader, joined
from siren_service.store.kinds import read_stored
from siren_service.store.schema.counts import changes, event_changes, recount_requests
from siren_service.store.schema.feedback import event_totals, ratings
from siren_service.store.sql import gather, given, greatest, rows

NOTES_PER_STEP = 10_000
ITEM_BITS = 26  # of the number of a pair; the user's key has the other 37
QUEUES = (changes, event_changes, recount_requests)
_PAIRS = given(user_key=BigInteger, item_id=Text)
_KEYS = given(key=BigInteger)


class Pending(NamedTuple):
    """Every row of each user and item that changed."""

    before: FeedbackRows
    after: FeedbackRows
    pairs: Ints  # ascending, as `pairs_of` numbers them
    events: list[Any]  # kind, day and how many were added
    note_ids: list[list[int]]  # by queue


def pairs_of(found: FeedbackRows) -> Ints:
    """A number for each row's user and item, which sorts by user."""
    return found.user_keys << ITEM_BITS | found.items


def reader_of_names(connection: Connection) -> RowReader:
    """Each stored name has a code of its own, even where two now mean the same."""
    names = [*BUILT_IN.names, *read_stored(connection)]
    return RowReader(connection, {name: code for code, name in enumerate(names)})


def read_pending(connection: Connection, reader: RowReader) -> Pending:
    """The oldest notes, and all the later ones of the same users."""
    oldest = select(changes.c.user_key).order_by(changes.c.id).limit(NOTES_PER_STEP)
    chosen = changes.c.user_key.in_(oldest.correlate(None))
    ids = connection.execute(select(gather(changes.c.id)).where(chosen)).scalar_one()
    # The first note of a row holds it as it was counted.
    first = select(func.min(changes.c.id)).where(chosen)
    first = first.group_by(*changes.c["user_key", "item_id", "kind"]).correlate(None)
    noted = reader.read(reader.of_kinds(changes, "value", "time").where(changes.c.id.in_(first)))

    pairs, item_ids = np.unique(pairs_of(noted)), list(reader.item_codes)
    wanted = rows((pair >> ITEM_BITS, item_ids[pair % 2**ITEM_BITS]) for pair in pairs.tolist())
    after = reader.matching(_PAIRS, wanted, _is_pair)

    def slots(found: FeedbackRows) -> Ints:
        return pairs.searchsorted(pairs_of(found)) << 16 | found.kinds

    unchanged = after.select(~np.isin(slots(after), slots(noted)))
    before = joined([unchanged, noted.select(~np.isnan(noted.values))])
    events = connection.execute(select(event_changes)).all()
    note_ids = [ids, [row.id for row in events], []]
    return Pending(before, after, pairs, [row[1:] for row in events], note_ids)


def _is_pair(table: Table) -> ColumnElement[bool]:
    return (table.c.user_key == _PAIRS.c.user_key) & (table.c.item_id == _PAIRS.c.item_id)


def other_rows(reader: RowReader, user_keys: Ints, pairs: Ints) -> FeedbackRows:
    """All these users' rows but those of `pairs`."""
    wanted = rows(zip(user_keys.tolist()))
    found = reader.matching(_KEYS, wanted, lambda table: table.c.user_key == _KEYS.c.key)
    return found.select(~np.isin(pairs_of(found), pairs))


def surely_full(connection: Connection, user_keys: Ints, changed: Ints) -> Mask:
    """Which users count in full even without their `changed` items. It reads few of their rows."""
    counts = []
    for table in (ratings, event_totals):
        some = select(table.c.item_id).where(table.c.user_key == _KEYS.c.key).distinct()
        some = some.order_by(table.c.item_id).limit(bindparam("most", type_=Integer))
        counts.append(select(func.count()).select_from(some.correlate(_KEYS).subquery()))
    query = select(_KEYS.c.key, greatest(*(count.scalar_subquery() for count in counts)))
    needed = changed + FULL_ACCOUNT
    limits = 2 ** np.ceil(np.log2(needed)).astype(np.int64)
    found: dict[int, int] = {}
    for most in np.unique(limits).tolist():
        wanted = rows(zip(user_keys[limits == most].tolist())) | {"most": most}
        found.update(connection.execute(query, wanted).all())
    return np.array([found[key] for key in user_keys.tolist()]) >= needed


def all_note_ids(connection: Connection) -> list[list[int]]:
    return [connection.execute(select(gather(queue.c.id))).scalar_one() for queue in QUEUES]


def delete_notes(connection: Connection, note_ids: list[list[int]]) -> None:
    """By id, since a note with a lower one may have been committed since they were read."""
    for queue, ids in zip(QUEUES, note_ids, strict=True):
        if ids:
            counted = queue.c.id.in_(select(_KEYS.c.key))
            connection.execute(delete(queue).where(counted), rows(zip(ids)))
