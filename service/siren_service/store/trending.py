"""The trending snapshot: computed by one worker from all ratings, and read by the others."""

import math
from typing import NamedTuple

import numpy as np
import orjson
from sqlalchemy import Connection

from siren_model.arrays import Floats
from siren_model.data.trend import Trend
from siren_model.errors import InputError
from siren_service.settings import ServiceSettings
from siren_service.store.runs import active_run
from siren_service.store.sql import MICROSECONDS, execute, gathered, new_revision
from siren_service.store.state import read_state, update_state
from siren_service.store.statistics import Tally, read_activity, take_tally


class Trending(NamedTuple):
    revision: int
    item_ids: list[str]  # every rated item, best first
    scores: Floats


def read_trending(connection: Connection) -> Trending:
    sql = "SELECT revision, item_ids, scores FROM trending"
    revision, item_ids, scores = execute(connection, sql).one()
    return Trending(revision, orjson.loads(item_ids or b"[]"), np.frombuffer(scores or b"", "<f8"))


def read_tally(connection: Connection) -> Tally | None:
    """The ratings as the snapshot found them."""
    stored = execute(connection, "SELECT tally FROM trending").scalar()
    return Tally(*orjson.loads(stored)) if stored else None


def new_basis(connection: Connection, settings: ServiceSettings) -> str | None:
    """What a snapshot would now be made from, or None if the stored one was made from that."""
    state = read_state(connection)
    inputs = (state.active_model, state.scale, settings.scale, settings.like_above)
    basis = repr((read_activity(connection), *inputs))
    return None if basis == execute(connection, "SELECT basis FROM trending").scalar() else basis


def is_due(connection: Connection) -> bool:
    return bool(execute(connection, "SELECT due_at <= {clock} FROM trending").scalar())


def claim(connection: Connection, seconds: float) -> bool:
    """Keep other workers from computing the same snapshot for that long."""
    sql = "UPDATE trending SET due_at = {clock} + :lease WHERE due_at <= {clock}"
    return bool(execute(connection, sql, lease=int(seconds * MICROSECONDS)).rowcount)


def compute_trending(connection: Connection, settings: ServiceSettings) -> tuple[Trending, Tally]:
    tally = take_tally(connection)
    return _ranking(connection, settings, tally), tally


def _ranking(connection: Connection, settings: ServiceSettings, tally: Tally) -> Trending:
    count, dated = tally.total, sum(given for _, given in tally.by_day)
    if not count:
        return Trending(new_revision(), [], np.empty(0))
    run = active_run(connection)
    trend = Trend(**run.summary["trend"]) if run and run.summary else Trend.untuned(dated / count)
    row = execute(
        connection,
        # Postgres raises an error where exp() underflows, so the oldest likes are left out.
        """SELECT {gather}(item_id), {gather}(likes), {gather}(recent) FROM (
               SELECT item_id, count(*) FILTER (WHERE rating > :like_above) AS likes,
                      coalesce(sum(exp((rated_at - :newest) * CAST(:rate AS float8)))
                          FILTER (WHERE rating > :like_above AND rated_at > :oldest), 0) AS recent
               FROM ratings GROUP BY item_id ORDER BY item_id
           ) AS totals""",
        like_above=_like_above(connection, settings, dict(tally.by_rating)),
        newest=tally.newest,
        rate=math.log(2) / (trend.half_life * MICROSECONDS),
        oldest=int(max(tally.newest - 1000 * trend.half_life * MICROSECONDS, -(2**62))),
    ).one()
    item_ids, likes, recent = map(gathered, row)
    scores = trend.scores(np.array(likes, np.float64), np.array(recent, np.float64))
    order = np.argsort(-scores, kind="stable")
    return Trending(new_revision(), [item_ids[at] for at in order.tolist()], scores[order])


def store_trending(
    connection: Connection, trending: Trending, tally: Tally, basis: str, rest: float
) -> None:
    """The next snapshot is due in `rest` seconds."""
    update_state(connection, trending_revision=trending.revision)
    execute(
        connection,
        """UPDATE trending SET revision = :revision, basis = :basis, due_at = {clock} + :rest,
                               item_ids = :item_ids, scores = :scores, tally = :tally""",
        revision=trending.revision,
        basis=basis,
        rest=int(rest * MICROSECONDS),
        item_ids=orjson.dumps(trending.item_ids),
        scores=trending.scores.astype("<f8").tobytes(),
        tally=orjson.dumps(tuple(tally)),
    )


def _like_above(
    connection: Connection, settings: ServiceSettings, counts: dict[float, int]
) -> float:
    try:
        return settings.resolve_scale(read_state(connection).scale, counts).like_above
    except InputError:
        # Training names the setting that settles the scale. Lists must come meanwhile.
        return sum(rating * n for rating, n in counts.items()) / sum(counts.values())
