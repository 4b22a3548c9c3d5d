"""The one ranking function: from a scorer, a catalogue and requests to lists."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from siren_model.arrays import Ints
from siren_model.data.history import History
from siren_model.data.kinds import Level
from siren_model.ranking.assembly import ListMaker
from siren_model.ranking.catalogue import Catalogue
from siren_model.ranking.eligibility import eligible, pinned
from siren_model.ranking.request import RankedList, Request
from siren_model.ranking.scorer import NO_POSITIONS, Query, Scorer
from siren_model.ranking.sources import Personal, Similar, Trending
from siren_model.ranking.steps import Steps, finish


def rank(
    scorer: Scorer,
    catalogue: Catalogue,
    requests: Sequence[Request],
    *,
    new_item_share: float = 0.0,
    now: float | None = None,
) -> list[RankedList]:
    """A list for each request. `check` their options first, or one bad filter fails them all.

    `now` is what `days_ago` counts from, in seconds since 1970.
    """
    return finish(rank_in_steps(scorer, catalogue, requests, new_item_share, now))


def rank_in_steps(
    scorer: Scorer,
    catalogue: Catalogue,
    requests: Sequence[Request],
    new_item_share: float = 0.0,
    now: float | None = None,
) -> Steps[list[RankedList]]:
    """`rank`, for a server. The scorer and the catalogue may be updated between the steps."""
    now = time.time() if now is None else now
    pairs = list(zip(requests, _queries(scorer, requests), strict=True))
    personal = Personal.many(scorer, [q for r, q in pairs if q and _is_personal(r)])
    lists = []
    for request, query in pairs:
        allowed = yield from eligible(catalogue, request, now)
        maker, item = (
            ListMaker(scorer, catalogue, request, query, allowed, now),
            request.similar_to,
        )
        if query and _is_personal(request):
            steps = maker.make("personal", next(personal), new_item_share)
        elif item is not None and not request.trending and scorer.is_known(np.array([item])):
            steps = maker.make("similar", Similar(scorer, item))
        else:
            steps = maker.make("trending", Trending(scorer))
        lists.append((yield from steps))
    return lists


def page_in_steps(
    scorer: Scorer,
    catalogue: Catalogue,
    rows: Sequence[Request],
    new_item_share: float = 0.0,
    now: float | None = None,
) -> Steps[list[RankedList]]:
    """Lists with no item twice.

    Pinned items stay in their rows. Then rows that have few items to choose from, such as "buy
    again", choose first, and the others follow from the top down.
    """
    now = time.time() if now is None else now
    taken: list[Ints] = [NO_POSITIONS] * len(rows)

    def without_others(at: int) -> Request:
        own = rows[at].excluded
        others = [*taken[:at], *taken[at + 1 :], NO_POSITIONS if own is None else own]
        return replace(rows[at], excluded=np.concatenate(others))

    for at, row in enumerate(rows):
        if row.options.pins:
            allowed = yield from eligible(catalogue, without_others(at), now)
            taken[at] = np.array(list(pinned(catalogue, row.options, allowed).values()), np.int64)
    lists: dict[int, RankedList] = {}
    for at in sorted(range(len(rows)), key=lambda at: not rows[at].is_narrow):
        asked = [without_others(at)]
        (lists[at],) = yield from rank_in_steps(scorer, catalogue, asked, new_item_share, now)
        taken[at] = lists[at].positions
    return [lists[at] for at in range(len(rows))]


def favourites(scorer: Scorer, history: History, count: int) -> Ints:
    """For "because you liked" rows: the user's latest clear likes, and then what they viewed."""
    edges = np.flatnonzero(history.liked & scorer.has_vector(history.items))
    is_weak = history.vocabulary.levels[history.kinds[edges]] == Level.WEAK
    times = np.nan_to_num(history.times[edges], nan=-np.inf)
    return history.items[edges[np.lexsort((-history.strengths[edges], -times, is_weak))[:count]]]


def _is_personal(request: Request) -> bool:
    return request.similar_to is None and not request.trending


def _queries(scorer: Scorer, requests: Sequence[Request]) -> list[Query | None]:
    asking = [request for request in requests if request.lean or _is_personal(request)]
    found = iter(scorer.queries([r.user_id for r in asking], [r.history for r in asking]))
    return [next(found) if r.lean or _is_personal(r) else None for r in requests]
