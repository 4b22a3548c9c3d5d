"""All stored ratings and events at one moment, as arrays for training."""

from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, select

from siren_model.data.interactions import NO_RATINGS, Interactions
from siren_model.data.kinds import RATING
from siren_model.errors import NotEnoughRatings
from siren_service.settings import ServiceSettings
from siren_service.store.catalogue import read_texts
from siren_service.store.feedback_rows import RowReader, joined
from siren_service.store.kinds import read_codes
from siren_service.store.scale import find_scale, stated_scale
from siren_service.store.schema.feedback import users

ROWS_PER_QUERY = 200_000


class Snapshot(NamedTuple):
    ratings: Interactions  # with the events and the catalogue's texts, under the users' own ids
    user_keys: list[str]  # what bundles call those users, in the same order


def read_snapshot(connection: Connection, settings: ServiceSettings) -> Snapshot:
    """Use a connection from `Database.read`, so that all the queries agree."""
    reader = RowReader(connection, read_codes(connection, settings.kinds))
    pages = list(reader.pages(ROWS_PER_QUERY, totals=False))
    if not reader.item_codes:
        raise NotEnoughRatings(
            "the store has no ratings or events: import a file, or POST /ratings or /events"
        )
    rows = joined(pages)
    del pages
    if (rows.kinds == RATING).any():
        scale = find_scale(connection, settings)
    else:
        scale = stated_scale(connection, settings) or NO_RATINGS
    named = connection.execute(select(users.c.id, users.c.key).order_by(users.c.key)).all()
    key_of = dict(named)
    ratings = Interactions.from_codes(
        user_ids=list(key_of),
        item_ids=list(reader.item_codes),
        users=np.searchsorted(list(key_of.values()), rows.user_keys).astype(np.int32),
        items=rows.items,
        values=rows.values,
        times=rows.times,
        scale=scale,
        kinds=rows.kinds,
        vocabulary=settings.kinds,
    ).with_catalogue(read_texts(connection))
    return Snapshot(ratings, [str(key_of[user_id]) for user_id in ratings.user_ids])
