"""A scorer over given vectors, with every term of the score and no training."""

from types import SimpleNamespace

import numpy as np

from siren_model.data.history import History
from siren_model.data.ids import Ids, Positions
from siren_model.data.kinds import BUILT_IN
from siren_model.data.scale import Scale
from siren_model.ranking.scorer import Query
from siren_model.search.index import Index

OWN_SCORES = {"cart": 30.0, "view": -30.0}


class VectorScorer:
    """Item `n` has position `n`, and user `n` has row `n` of `users`.

    The rows of `vectors` beyond the indexes are described items, and `bare` more have no vector.
    """

    def __init__(self, vectors, users, indexes, bare=0):
        indexed = len(indexes["items"].vectors)
        self.model = SimpleNamespace(indexes=indexes)
        self.all_vectors, self.users = vectors, users
        self.positions = Positions(Ids.of(map(str, range(indexed))))
        self.positions.add([str(n) for n in range(indexed, len(vectors) + bare)])
        self.described = np.arange(indexed, len(vectors))
        self.newer_axes = np.eye(vectors.shape[1], dtype=np.float32)
        self.trending, self.live_bias = np.empty(0), None
        self.shunned, self.new_items = np.zeros(0, bool), np.empty(0, np.int64)

    @classmethod
    def random(cls, indexed, described=0, bare=0, width=8):
        chance = np.random.default_rng(0)
        vectors = chance.normal(size=(indexed + described, width)).astype(np.float32)
        users = chance.normal(size=(400, width)).astype(np.float32)
        indexes = {
            "items": Index.build(vectors[:indexed], users),
            "similar_items": Index.build(vectors[:indexed], vectors, width),
        }
        scorer = cls(vectors, users, indexes, bare)
        scorer.trending = chance.random(len(scorer.positions) - bare // 2)
        scorer.live_bias = chance.normal(0, 0.1, len(vectors)).astype(np.float32)
        return scorer

    def has_vector(self, positions):
        return positions < len(self.all_vectors)

    def is_known(self, positions):
        """The last item with a vector has it by its counts alone."""
        return positions < len(self.all_vectors) - bool(len(self.described))

    def vectors(self, positions):
        return self.all_vectors.take(positions, axis=0)

    def queries(self, user_ids, histories):
        return [
            self._query(int(user), history) if user else None
            for user, history in zip(user_ids, histories, strict=True)
        ]

    def scores(self, query, positions):
        scores = np.vecdot(self.vectors(positions), query.vector)
        if self.live_bias is not None:
            scores += self.live_bias[positions]
        for item, score in zip(query.own_items, query.own_scores, strict=True):
            scores[positions == item] += score
        return scores

    def contributions(self, history, positions):
        return self.vectors(positions) @ self.vectors(history.items).T

    def new_items_for(self, query, allowed, count):
        return self.new_items[allowed[self.new_items]][:count]

    def _query(self, user, history):
        kinds = [BUILT_IN.names[kind] for kind in history.kinds.tolist()]
        own = np.array([OWN_SCORES.get(kind, 0) for kind in kinds], np.float32)
        return Query(self.users[user], history.items[own != 0], own[own != 0], len(history.blocked))


def history_of(feedback):
    """From each position's stars, or the kind of its event, oldest first."""
    kinds = [BUILT_IN.code(each) if isinstance(each, str) else 0 for each in feedback.values()]
    return History.of(
        np.array(list(feedback), np.int32),
        np.array([1 if isinstance(each, str) else each for each in feedback.values()], float),
        np.arange(len(feedback), dtype=float),
        Scale(1, 5, 3.5),
        np.array(kinds, np.int8),
    )
