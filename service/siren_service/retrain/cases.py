"""Likes that a model is asked to find, in lists made as the service makes them."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.bundle.model import Model
from siren_model.data.history import History
from siren_model.data.interactions import Interactions
from siren_model.data.popularity import Popularity
from siren_model.data.trend import Trend
from siren_model.evaluation import metrics
from siren_model.ranking.catalogue import Catalogue
from siren_model.ranking.options import ListOptions
from siren_model.ranking.rank import rank
from siren_model.ranking.request import Request
from siren_model.ranking.scorer import Scorer

MOST_CASES = 500
PLACES = 10


class Cases(NamedTuple):
    """One like for each of some users. Their list is made from the rest of what they did."""

    data: Interactions
    rows: Ints  # of `data.edges`, ascending
    by_time: bool

    @classmethod
    def choose(cls, data: Interactions, by_time: bool, among: Mask | None = None) -> Self:
        """The last like of the users who were active last, or else likes at random."""
        edges = data.edges
        usable = edges.liked & (np.diff(edges.offsets) > 1)[edges.users]
        rows = np.flatnonzero(usable if among is None else usable & among)
        times = np.random.default_rng(0).random(len(rows)) / 10  # which also breaks ties
        if by_time:
            times += np.nan_to_num(edges.times[rows])
        last = np.full(edges.shape[0], -np.inf)
        np.maximum.at(last, edges.users[rows], times)
        rows = rows[times == last[edges.users[rows]]]
        if by_time:
            rows = rows[np.argsort(-last[edges.users[rows]])]
        else:
            rows = np.random.default_rng(0).permutation(rows)
        return cls(data, np.sort(rows[:MOST_CASES]), by_time)

    def others(self) -> Interactions:
        """The data without these likes."""
        return self.data.select(~np.isin(self.data.edge_numbers(), self.rows))

    def ndcg(self, model: Model) -> tuple[Floats, Floats]:
        """Two of [cases]: the nDCG@10 of the model's list, and of the trending list."""
        data, edges = self.data, self.data.edges
        # For likes of all ages, the yardstick is popularity, as it is in validation.
        scorer = Scorer(model, None if self.by_time else Trend(weight=0.0))
        positions = scorer.positions.add(data.item_ids)
        self._catch_up(scorer, positions)
        options, personal, trending = ListOptions(k=PLACES), [], []
        for user, item in zip(edges.users[self.rows], edges.items[self.rows], strict=True):
            history = self._history(user, item, positions)
            seen = history.items
            personal.append(Request(options, history, data.user_ids[user], excluded=seen))
            trending.append(Request(options, history, trending=True, excluded=seen))
        wanted, catalogue = positions[edges.items[self.rows]], Catalogue(scorer.positions)

        def gains(requests: list[Request]) -> Floats:
            hits = np.zeros((len(requests), PLACES), bool)
            for case, listed in enumerate(rank(scorer, catalogue, requests)):
                hits[case, : len(listed.positions)] = listed.positions == wanted[case]
            return metrics.dcg(hits)

        return gains(personal), gains(trending)

    def _catch_up(self, scorer: Scorer, positions: Ints) -> None:
        """Gives it what a worker would: the text of new items, and live counts."""
        data, edges = self.data, self.data.edges
        new = np.flatnonzero(positions >= len(scorer.positions.modelled)).tolist()
        if new := [code for code in new if data.item_ids[code] in data.texts]:
            scorer.describe(positions[new], [data.texts[data.item_ids[code]] for code in new])
        liked = edges.liked.copy()
        liked[self.rows] = False  # a case must not make its own item trend
        shape = edges.shape[0], len(scorer.positions)
        moved = replace(edges, shape=shape, items=positions[edges.items], liked=liked)
        scorer.set_popularity(Popularity.of(moved))

    def _history(self, user: int, without: int, positions: Ints) -> History:
        data = self.data
        rows = np.arange(data.offsets[user], data.offsets[user + 1])
        rows = rows[data.items[rows] != without]
        return History.of(
            positions[data.items[rows]],
            data.values[rows],
            data.times[rows],
            data.scale,
            data.kinds[rows],
            vocabulary=data.vocabulary,
        )
