"""All stored ratings at one moment, as arrays for training."""

from collections import defaultdict
from itertools import count
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from siren_model.errors import NotEnoughRatings
from siren_model.ratings import Ratings
from siren_service.settings import ServiceSettings
from siren_service.store.sql import MICROSECONDS, execute, gathered
from siren_service.store.state import read_state

RATINGS_PER_QUERY = 200_000


class Snapshot(NamedTuple):
    ratings: Ratings  # under the users' own ids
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
        row = execute(
            connection,
            """SELECT {gather}(user_key), {gather}(item_id), {gather}(rating), {gather}(rated_at)
               FROM ratings WHERE user_key BETWEEN :first AND :last""",
            first=int(page[0]),
            last=int(page[-1]),
        ).one()
        user_keys, item_ids, values, times = map(gathered, row)
        parts.append(
            (
                np.searchsorted(keys, user_keys).astype(np.int32),
                np.fromiter(map(item_codes.__getitem__, item_ids), np.int32, len(item_ids)),
                np.array(values, np.float64),
                np.array(times, np.float64) / MICROSECONDS,
            )
        )
    if not item_codes:
        raise NotEnoughRatings("the store has no ratings: import a file or POST /ratings")
    user_codes, items, all_values, all_times = map(np.concatenate, zip(*parts, strict=True))
    del parts
    distinct, counts = np.unique(all_values, return_counts=True)
    ratings = Ratings.from_codes(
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
