"""Lists of items. Every source of items goes through the one mask that `eligible` makes."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple, Self

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.bundle.model import Model
from siren_model.data.history import NO_HISTORY
from siren_model.data.ids import Ids
from siren_model.data.interactions import Interactions
from siren_model.data.popularity import Popularity
from siren_model.data.trend import Trend
from siren_model.ranking.catalogue import Catalogue
from siren_model.ranking.options import ListOptions
from siren_model.ranking.rank import rank as rank_lists
from siren_model.ranking.request import RankedList, Request
from siren_model.ranking.scorer import Scorer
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
    **options: Any,
) -> Iterator[RankedList]:
    """What the API would answer, given the ratings and events that the model was trained on.

    `options` are further `ListOptions`, such as `without_event=["any"]`.
    """
    scorer = Scorer(model, trend or (None if model else Trend()))
    scorer.positions.add(ratings.item_ids)
    scorer.set_popularity(Popularity.of(ratings.edges))
    catalogue, asked = Catalogue(scorer.positions), ListOptions(**options).replace(k=k)
    rows = Ids.of(ratings.user_ids).rows(user_ids).tolist()
    for users in batched(zip(user_ids, rows, strict=True), USERS_PER_BATCH, strict=False):
        requests = [
            Request(asked, ratings.history(row) if row >= 0 else NO_HISTORY, user_id)
            for user_id, row in users
        ]
        yield from rank_lists(scorer, catalogue, requests)
