"""Lists for many users of one set of ratings and events, as evaluation needs them."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

from siren_model.arrays import Ints
from siren_model.bundle.model import Model
from siren_model.data.history import NO_HISTORY
from siren_model.data.ids import Ids
from siren_model.data.interactions import Interactions
from siren_model.data.popularity import Popularity
from siren_model.data.trend import Trend
from siren_model.ranking.catalogue import Catalogue
from siren_model.ranking.options import ListOptions
from siren_model.ranking.rank import rank
from siren_model.ranking.request import RankedList, Request
from siren_model.ranking.scorer import Scorer

USERS_PER_BATCH = 256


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
    rows = Ids.of(ratings.user_ids).rows(user_ids)
    return lists_from(scorer_for(model, ratings, trend), ratings, user_ids, rows, k, **options)


def scorer_for(model: Model | None, ratings: Interactions, trend: Trend | None = None) -> Scorer:
    scorer = Scorer(model, trend or (None if model else Trend()))
    scorer.positions.add(ratings.item_ids)
    scorer.set_popularity(Popularity.of(ratings.edges))
    return scorer


def lists_from(
    scorer: Scorer,
    ratings: Interactions,
    user_ids: Sequence[str],
    codes: Ints,
    k: int,
    **options: Any,
) -> Iterator[RankedList]:
    """`codes` are those users' in `ratings`, or -1."""
    catalogue, asked = Catalogue(scorer.positions), ListOptions(**options).replace(k=k)
    for users in batched(zip(user_ids, codes.tolist(), strict=True), USERS_PER_BATCH, strict=False):
        requests = [
            Request(asked, ratings.history(code) if code >= 0 else NO_HISTORY, user_id)
            for user_id, code in users
        ]
        yield from rank(scorer, catalogue, requests)
