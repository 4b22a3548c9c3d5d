"""All stored ratings at one moment, as arrays for training."""

from collections import defaultdict
from itertools import count
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from siren_model.arrays import Floats
from siren_model.data.interactions import Interactions
from siren_model.errors import NotEnoughRatings
from siren_service.settings import ServiceSettings
from siren_service.store.sql import MICROSECONDS, execute, gathered, is_postgres
from siren_service.store.state import read_state

RATINGS_PER_QUERY = 200_000


class Snapshot(NamedTuple):
    ratings: Interactions  # under the users' own ids
    user_keys: list[str]  # what bundles call those users, in the same order


def read_snapshot(connection: Connection, settings: ServiceSettings) -> Snapshot:
    """Use a connection from `Database.read`, so that all the queries agree."""
    users = execute(connection, "SELECT key, id, writes FROM users ORDER BY key").all()
    keys = np.array([user[0] for user in users], np.int64)
    # A user has no more ratings than writes, which bounds the size of each query.
    pages = np.cumsum([user[2] for user in users]) // RATINGS_PER_QUERY
    item_codes: dict[str, int] = defaultdict(count().__next__)
    parts = []
    for page in np.split(keys, np.flatnonzero(np.diff(pages)) + 1) if users else ():
        item_ids, (user_keys, values, times) = _read_page(connection, int(page[0]), int(page[-1]))
        parts.append(
            (
                np.searchsorted(keys, user_keys.astype(np.int64)).astype(np.int32),
                np.fromiter(map(item_codes.__getitem__, item_ids), np.int32, len(item_ids)),
                values.astype(np.float64),
                times / MICROSECONDS,
            )
        )
    if not item_codes:
        raise NotEnoughRatings("the store has no ratings: import a file or POST /ratings")
    user_codes, items, all_values, all_times = map(np.concatenate, zip(*parts, strict=True))
    del parts
    distinct, counts = np.unique(all_values, return_counts=True)
    ratings = Interactions.from_codes(
        user_ids=[user[1] for user in users],
        item_ids=list(item_codes),
        users=user_codes,
        items=items,
        values=all_values,
        times=all_times,
        scale=settings.resolve_scale(
            read_state(connection).scale, dict(zip(distinct.tolist(), counts.tolist(), strict=True))
        ),
    )
    key_of = {user_id: key for key, user_id, _ in users}
    return Snapshot(ratings, [str(key_of[user_id]) for user_id in ratings.user_ids])


def _read_page(connection: Connection, first: int, last: int) -> tuple[list[str], Floats]:
    """These users' ratings: item ids, and [3, ratings] of user key, rating and time."""
    numbers = "{gather}(user_key), {gather}(rating), {gather}(rated_at)"
    if is_postgres(connection):  # as bytes, which spares making a Python object of each
        numbers = """coalesce(string_agg(float8send(user_key) || float8send(rating)
                     || float8send(coalesce(CAST(rated_at AS float8), 'NaN')), ''), '')"""
    item_ids, *columns = execute(
        connection,
        f"""SELECT {{gather}}(item_id), {numbers}
            FROM ratings WHERE user_key BETWEEN :first AND :last""",
        first=first,
        last=last,
    ).one()
    if is_postgres(connection):
        return gathered(item_ids), np.frombuffer(columns[0], ">f8").reshape(-1, 3).T
    return gathered(item_ids), np.array(list(map(gathered, columns)), np.float64)
