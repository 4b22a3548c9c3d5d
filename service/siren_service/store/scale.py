"""Which rating scale holds. Once the ratings have settled it, it is stored, and so enforced."""

from contextlib import suppress

import numpy as np
from sqlalchemy import Connection, func, select

from siren_model.arrays import Floats
from siren_model.data.scale import USUAL_SCALES, Scale, infer_scale
from siren_model.errors import InputError
from siren_service.settings import ServiceSettings
from siren_service.store.database import Database
from siren_service.store.schema.counts import counts_head
from siren_service.store.schema.feedback import ratings
from siren_service.store.sql import pack
from siren_service.store.state import lock_state, read_state, store_scale
from siren_service.store.statistics import rating_counts

SETTLING_RATINGS = 200
SETTLING_ACCOUNTS = 10
STRAY_ACCOUNTS = 0.02  # the share of accounts, and at least one, that cannot widen the scale


def stated_scale(connection: Connection, settings: ServiceSettings) -> Scale | None:
    """From the variables or the store, without a look at the ratings."""
    stored = read_state(connection).scale
    return settings.resolve_scale(stored, {}) if stored or settings.scale else None


def scale_in_force(connection: Connection, settings: ServiceSettings) -> Scale | None:
    """The stated scale, or else the one that was inferred for the live counts. It is quick."""
    if scale := stated_scale(connection, settings):
        return scale
    meaning = connection.scalar(select(counts_head.c.meaning))
    return Scale(*meaning["scale"]) if meaning and meaning["scale"] else None


def find_scale(connection: Connection, settings: ServiceSettings) -> Scale:
    """The stated scale, or else the one that the ratings suggest. Raises InputError if none do."""
    return stated_scale(connection, settings) or _infer(connection, settings)[0]


def settle_scale(database: Database, settings: ServiceSettings) -> None:
    """Store the scale if none is stated, and enough accounts have used it up to its top."""
    with database.read() as connection:
        if stated_scale(connection, settings):
            return
        try:
            scale, is_settled = _infer(connection, settings)
        except InputError:
            return  # training says what is unclear
    if is_settled:
        with database.write() as connection:
            if lock_state(connection).scale is None:
                store_scale(connection, scale)


def accounts_outside(connection: Connection, scale: Scale) -> tuple[int, int]:
    """How many accounts have a rating outside the scale, and how many have any rating."""
    lows, highs = _ranges(connection)
    return int(np.count_nonzero((lows < scale.low) | (highs > scale.high))), len(lows)


def _infer(connection: Connection, settings: ServiceSettings) -> tuple[Scale, bool]:
    """The scale, and whether it is settled. A few accounts cannot move it, however they rate."""
    counts = rating_counts(connection)
    lows, highs = _ranges(connection)
    if len(lows) < SETTLING_ACCOUNTS:
        return settings.resolve_scale(None, counts), False
    strays = max(1, int(STRAY_ACCOUNTS * len(lows)))
    low, high = np.sort(lows)[strays], np.sort(highs)[-1 - strays]
    common = {rating: n for rating, n in counts.items() if low <= rating <= high}
    scale = infer_scale(common, None, settings.like_above)
    # Rare zeros or half stars are ratings all the same, if they leave the signs as they are.
    nearby = {rating: n for rating, n in counts.items() if scale.low - 1 <= rating <= scale.high}
    with suppress(InputError):
        wider = infer_scale(nearby, None, settings.like_above)
        if (wider.high, wider.like_above) == (scale.high, scale.like_above):
            scale = wider
    reaches_top = low < high and high >= scale.high - 0.1 * (scale.high - scale.low)
    is_usual = (scale.low, scale.high) in USUAL_SCALES
    return scale, bool(reaches_top and is_usual and sum(common.values()) >= SETTLING_RATINGS)


def _ranges(connection: Connection) -> Floats:
    """[2, accounts]: each one's lowest and highest rating."""
    ends = (func.min(ratings.c.rating).label("low"), func.max(ratings.c.rating).label("high"))
    each = select(*ends).group_by(ratings.c.user_key).subquery()
    return connection.execute(select(pack(*each.c))).scalar_one().reshape(-1, 2).T
