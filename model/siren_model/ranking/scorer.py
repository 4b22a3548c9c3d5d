"""A model together with what has happened since it was trained: new items and live counts.

    score(user, item) = query.vector · vector(item) + live_bias[item] + own(user, item)

`own` is for the few items that the user has had events with. Scores are log-odds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.bundle.model import Model
from siren_model.data.history import History
from siren_model.data.ids import Ids, Positions
from siren_model.data.popularity import Popularity
from siren_model.data.text import ItemText
from siren_model.data.trend import Trend

NO_POSITIONS = np.empty(0, np.int64)


class Query(NamedTuple):
    vector: Floats  # [width] float32
    own_items: Ints = NO_POSITIONS  # ascending positions, which a search alone would misjudge
    own_scores: Floats = np.empty(0, np.float32)  # to add to their scores


class Scorer:
    """Items are named by position. Those from `len(model.item_ids)` on are in no index."""

    def __init__(self, model: Model | None, trend: Trend | None = None) -> None:
        self.model = model
        self.trend = trend or (model.trend if model else Trend.untuned(1.0))
        self.positions = Positions(model.item_ids if model else Ids.of([]))
        self.described: Ints = NO_POSITIONS  # ascending: newer items that have a vector
        # These two may be shorter than `positions`; the items beyond them have 0.
        self.trending: Floats = model.bundle.arrays["trending"] if model else np.empty(0)
        self.live_bias: Floats | None = None  # None if live counts play no part in this model

    def set_popularity(self, popularity: Popularity) -> None:
        """Replaces `trending` and `live_bias`. The counts are by position."""
        self.trending = self.trend.of_popularity(popularity)

    def describe(self, positions: Ints, texts: Sequence[ItemText]) -> None:
        """Give items that are newer than the model a vector. Other positions are passed over."""

    def has_vector(self, positions: Ints) -> Mask:
        return (positions < len(self.positions.modelled)) | np.isin(positions, self.described)

    def vectors(self, positions: Ints) -> Floats:
        """[positions, width], for items that have a vector."""
        assert self.model
        return self.model.item_vectors[positions]

    def queries(self, user_ids: Sequence[str], histories: Sequence[History]) -> list[Query | None]:
        """None for a user whom the model can say nothing about.

        Only the `paper` recipe reads `user_ids`, which are the ids that it was trained with.
        """
        if self.model is None:
            return [None] * len(histories)
        vectors = self.model.queries(user_ids, [self._modelled(each) for each in histories])
        return [None if vector is None else Query(vector) for vector in vectors]

    def scores(self, query: Query, positions: Ints) -> Floats:
        """The exact scores of items that have a vector."""
        scores: Floats = np.vecdot(self.vectors(positions), query.vector)
        return scores

    def contributions(self, history: History, positions: Ints) -> Floats:
        """[positions, the history's edges]: each edge's share of each score.

        Memory grows with the product of the two, so give the positions a few at a time.
        """
        shares = np.zeros((len(positions), len(history.items)))
        known = self._modelled(history)
        if self.model and self.model.encoder and len(known.items):
            shares[:, : len(known.items)] = self.model.encoder.contributions(known, positions)
        return shares

    def new_items_for(self, query: Query, allowed: Mask, count: int) -> Ints:
        """Up to `count` allowed items that have had no chance yet and fit the user, best first."""
        return NO_POSITIONS

    def _modelled(self, history: History) -> History:
        n = int(history.items.searchsorted(len(self.positions.modelled)))
        h = history
        edges = (h.items, h.kinds, h.liked, h.aversions, h.strengths, h.times)
        return History(*(each[:n] for each in edges), h.blocked, h.events, h.vocabulary)  # type: ignore[call-arg,arg-type]
