"""The score of an item that the user has had events with: will they go further, or repeat?

An inner product cannot hold this, so a small network scores those few items one by one.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from siren_model.arrays import Floats, Ints, matches
from siren_model.data.history import EventTotals, History
from siren_model.data.interactions import Interactions
from siren_model.data.kinds import RATING, Kinds, Level
from siren_model.data.popularity import ALL_TIME, DAY, Popularity
from siren_model.encoding.encoder import Encoder, Encoding
from siren_model.encoding.table import Table

MOST_ITEMS = 500  # of one user: the strongest, then the newest
PASSED_OVER = -30.0  # the score added to the others
# Until the data say otherwise, only these two bring an item back.
PRIORS, USUAL_PRIOR = {"bookmark": 6.0, "cart": 7.0}, -4.0
SLOW_ROWS = slice(ALL_TIME - 3, ALL_TIME)  # of the counts: half-lives of a week and more
PER_KIND, ITEM_FACTS, OTHER_FEATURES = 5, 7, 13


class OwnItems(NamedTuple):
    """A user's items that are not blocked."""

    items: Ints  # ascending; at most MOST_ITEMS
    features: Floats  # [items, features]
    echoes: Floats  # [items]: the part of its score to leave out: its own edge's, and `order`'s
    passed_over: Ints


def item_facts(data: Interactions) -> Floats:
    """[items, ITEM_FACTS]: how many users each item has, how far they went, how often and when."""
    size, edges = len(data.item_ids), data.edges
    edge_levels = data.vocabulary.levels[edges.kinds]
    columns = [
        edges.items[edge_levels >= level] for level in (Level.WEAK, Level.POSITIVE, Level.STRONG)
    ]
    columns.append(data.items[data.vocabulary.levels[data.kinds] == Level.STRONG])
    users, further, strong, events = (np.log1p(np.bincount(c, minlength=size)) for c in columns)
    facts = [users / 4, further - users, strong - users, 2 * (events - strong)]
    lately = np.log1p(Popularity.of(edges).counts[SLOW_ROWS].clip(0))
    facts += list((lately - users) / 2)
    return np.stack(facts, axis=1).astype(np.float32)


def prior_weights(vocabulary: Kinds) -> dict[str, Floats]:
    """A network that has learnt nothing."""
    by_kind = np.zeros((len(vocabulary.names), PER_KIND), np.float32)
    by_kind[:, 0] = [PRIORS.get(base, 0) for base in vocabulary.bases]
    linear = np.append(by_kind, np.zeros(OTHER_FEATURES + ITEM_FACTS, np.float32))
    linear[by_kind.size] = USUAL_PRIOR
    return {
        "own.linear": linear,
        "own.hidden": np.zeros((len(linear), 0), np.float32),
        "own.output": np.zeros(0, np.float32),
    }


class OwnScorer:
    def __init__(self, weights: Mapping[str, Floats], encoder: Encoder, vocabulary: Kinds) -> None:
        self.encoder, self.vocabulary = encoder, vocabulary
        self.facts = Table(weights["own.item_facts"])
        self.linear, self.hidden = weights["own.linear"], weights["own.hidden"]
        self.output = weights["own.output"]

    def scores(self, own: OwnItems) -> Floats:
        """[own.items]: to add to the inner product."""
        learnt = np.maximum(own.features @ self.hidden, 0) @ self.output
        scores: Floats = own.features @ self.linear + learnt - own.echoes
        return scores

    def describe(
        self,
        history: History,
        encoding: Encoding,
        user: int,
        present: float,
        live_bias: Floats | None = None,
    ) -> OwnItems:
        """`user` is the history's place in `encoding`.

        Training gives `live_bias` [items], since its model is far older than one that serves.
        """
        candidates = np.flatnonzero(~history.blocks & (history.kinds != RATING))
        if len(candidates) > MOST_ITEMS:
            levels = history.vocabulary.levels[history.kinds[candidates]]
            candidates = candidates[np.lexsort((np.nan_to_num(history.times[candidates]), levels))]
        items = np.sort(history.items[candidates[-MOST_ITEMS:]])
        passed_over = history.items[candidates[:-MOST_ITEMS]]

        vectors, blocks = self.encoder.items[items], self.encoder.blocks
        encoded = encoding.edges.items[slice(*encoding.edges.offsets[user : user + 2])]
        of_edges, of_items = matches(encoded, items)
        echoes = np.zeros_like(vectors)
        echoes[of_items] = self.encoder.messages(encoding, user, of_edges) * vectors[of_items]
        fits = vectors * encoding.vectors[user].astype(np.float32)
        echoes[:, blocks.order] = fits[:, blocks.order]  # it is never trained on a user's own items
        fits -= echoes

        by_kind = self._by_kind(history, items, present)
        levels = history.vocabulary.levels[history.events.kinds]
        strong = levels == Level.STRONG
        reached = history.vocabulary.levels[history.kinds]
        further = [(reached == level).sum() for level in (Level.POSITIVE, Level.STRONG)]
        sizes = np.array([len(reached), *further, history.events.occurrences[strong].sum()])
        ages = np.log1p(
            np.fmax(present - history.times[history.items.searchsorted(items)], 0) / DAY
        )
        others = np.ones((len(items), OTHER_FEATURES), np.float32)  # the first stays 1
        for column, block in enumerate((blocks.taste, blocks.text, blocks.filter), 1):
            others[:, column] = fits[:, block].sum(axis=1) / 2
        moved = 0 if live_bias is None else live_bias[items]
        others[:, 4] = (vectors[:, blocks.bias] + moved) / 2
        others[:, 5] = ages / 3
        others[:, 6] = ages - ages.min(initial=9)
        others[:, 7] = np.log1p(np.sort(ages).searchsorted(ages)) / 3  # how many are newer
        others[:, 8] = np.log(history.events.occurrences.max(initial=1)) / 2
        others[:, 9:] = np.log1p(sizes) / 3
        features = np.hstack([by_kind, others, self.facts[items]])
        return OwnItems(items, features, echoes.sum(axis=1), passed_over)

    def _by_kind(self, history: History, items: Ints, present: float) -> Floats:
        """[items, kinds · PER_KIND]: whether, how often, how many, and how long ago, twice."""
        rows, places = matches(history.events.items, items)
        events = EventTotals._make(column[rows] for column in history.events)
        width = len(self.vocabulary.names)
        kinds = history.vocabulary.codes_in(self.vocabulary)[events.kinds]
        cells = places * width + kinds
        used, cells = np.unique(cells, return_inverse=True)
        occurrences = np.log(np.bincount(cells, events.occurrences))
        counts = np.log(np.bincount(cells, events.counts).clip(1))
        days = np.full(len(used), np.inf)
        np.minimum.at(days, cells, np.fmax(present - events.times, 0) / DAY)
        features = np.zeros((len(items) * width, PER_KIND), np.float32)
        columns = [np.ones(len(used)), occurrences, (counts - occurrences) / 3]
        features[used] = np.stack([*columns, np.log1p(days) / 3, np.exp2(-8 * days)], axis=1)
        return features.reshape(len(items), width * PER_KIND)
