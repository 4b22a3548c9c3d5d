"""Lists of items. Every source of items goes through the one mask that `eligible` makes."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.bundle.model import Model
from siren_model.data.history import NO_HISTORY
from siren_model.data.ids import Ids
from siren_model.data.interactions import Interactions
from siren_model.data.trend import Trend
from siren_model.search.index import Index

DIVERSITY_POOL = 4  # candidates for each place in a diversified list
USERS_PER_BATCH = 256


class Ranked(NamedTuple):
    """Item positions, best first."""

    positions: Ints
    scores: Floats

    @classmethod
    def by_score(cls, positions: Ints, scores: Floats) -> Self:
        order = np.argsort(-scores, kind="stable")
        return cls(positions[order], scores[order])


NOTHING = Ranked(np.empty(0, np.int64), np.empty(0))
Source = Literal["personal", "trending"]


class Listing(NamedTuple):
    item_ids: list[str]
    scores: list[float]
    source: Source


def eligible(on_offer: Mask, *blocked: Ints) -> Mask:
    """[positions]: what is on offer, less what was rated or excluded."""
    allowed = on_offer.copy()
    for positions in blocked:
        allowed[positions] = False
    return allowed


def search(
    index: Index, query: Floats, k: int, allowed: Mask, scan: Floats | None = None
) -> Ranked:
    return Ranked(*index.search(query, k, allowed[: len(index.vectors)], scan))


def rank(index: Index, query: Floats, k: int, allowed: Mask) -> Ranked:
    """As `search`, but exact, for a few allowed items."""
    rows = np.flatnonzero(allowed[: len(index.vectors)])
    positions, scores = Ranked.by_score(rows, index.score(query, rows))
    return Ranked(positions[:k], scores[:k])


def fill(found: Ranked | None, k: int, allowed: Mask, reserve: Ranked) -> Ranked:
    """Complete a short list with the best allowed items of `reserve`. Uses `allowed` up."""
    head = found or NOTHING
    missing = k - len(head.positions)
    if not missing:
        return head
    allowed[head.positions] = False
    for depth in (16 * k, None):  # the top of a long reserve is nearly always enough
        taken = np.flatnonzero(allowed[reserve.positions[:depth]])[:missing]
        if len(taken) == missing:
            break
    # The reserve's scores are on another scale, and must not seem to outrank the head.
    scores = np.full(len(taken), head.scores.min()) if len(head.scores) else reserve.scores[taken]
    return Ranked(
        np.concatenate([head.positions, reserve.positions[taken]]),
        np.concatenate([head.scores, scores]),
    )


def diversify(similar: Index, pool: Ranked, k: int, diversity: float) -> Ranked:
    """Maximal marginal relevance: trade score against likeness to the items already picked."""
    if not len(pool.positions):
        return pool
    directions = similar.prepared(similar.vectors[pool.positions])
    relevance = (pool.scores - pool.scores.min()) / (np.ptp(pool.scores) or 1.0)
    merit = (1 - diversity) * relevance.astype(np.float64)
    likeness = np.full(len(merit), -1.0)
    picked = []
    for _ in range(min(k, len(merit))):
        picked.append(best := int(np.argmax(merit - diversity * likeness)))
        merit[best] = -np.inf
        np.maximum(likeness, directions @ directions[best], out=likeness)
    return Ranked(pool.positions[picked], pool.scores[picked])


def recommend_users(
    model: Model | None,
    ratings: Interactions,
    user_ids: Sequence[str],
    k: int,
    trend: Trend | None = None,
) -> Iterator[Listing]:
    """What the API would answer, given the ratings that the model was trained on."""
    item_ids = Ids.of(ratings.item_ids)
    on_offer = np.ones(len(item_ids), bool)
    scores = (trend or (model.trend if model else Trend())).of(ratings)
    trending = Ranked.by_score(np.arange(len(item_ids)), scores)
    rows = Ids.of(ratings.user_ids).rows(user_ids)
    for start in range(0, len(rows), USERS_PER_BATCH):
        batch = slice(start, start + USERS_PER_BATCH)
        histories = [ratings.history(row) if row >= 0 else NO_HISTORY for row in rows[batch]]
        queries = model.queries(user_ids[batch], histories) if model else [None] * len(histories)
        scans = model.indexes["items"].scans(queries) if model else queries
        for history, query, scan in zip(histories, queries, scans, strict=True):
            allowed = eligible(on_offer, history.items)
            found = None
            if model and query is not None:
                found = search(model.indexes["items"], query, k, allowed, scan)
            positions, scores = fill(found, k, allowed, trending)
            source: Source = "personal" if found else "trending"
            yield Listing(item_ids.names(positions), scores.tolist(), source)
