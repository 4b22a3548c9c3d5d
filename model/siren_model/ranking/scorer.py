"""A model together with what has happened since it was trained: new items and live counts.

    score(user, item) = query.vector · vector(item) + live_bias[item] + own(user, item)

`own` is for the few items that the user has had events with. Scores are log-odds.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from siren_model.arrays import Floats, Ints, Mask, is_among, matches
from siren_model.bundle.model import Model
from siren_model.data.edges import Edges
from siren_model.data.history import History
from siren_model.data.ids import Ids, Positions
from siren_model.data.popularity import ALL_TIME, Popularity
from siren_model.data.text import ItemText
from siren_model.data.trend import Trend
from siren_model.encoding.bias import live_terms
from siren_model.encoding.encoder import Encoding
from siren_model.encoding.own import PASSED_OVER, OwnScorer
from siren_model.encoding.text import TextEncoder

NO_POSITIONS = np.empty(0, np.int64)
MOST_NEWER = 20_000  # items with a vector. Each list scores them all, so others await a retrain
CHANCE_LIKES = 3  # an item with fewer has not had its first chance
MOST_WAITING = 1_000  # of those, the ones that are offered at one time
AGE_STEP = 300.0  # seconds. Events grow older in such steps, so that a query can be kept meanwhile
LEAST_FIT = 0.1  # the cosine between a user and a new item


class Query(NamedTuple):
    vector: Floats  # [width] float32
    own_items: Ints = NO_POSITIONS  # ascending positions, which a search alone would misjudge
    own_scores: Floats = np.empty(0, np.float32)  # to add to their scores
    edges: int = 0  # how many the user has, if that is known


class Reading(NamedTuple):
    """What a scorer takes from the live counts, by position."""

    trending: Floats
    likes: Floats
    shunned: Mask
    bias: Floats | None
    present: float


class _Encoded(NamedTuple):
    query: Query | None
    basis: tuple[float, int]  # see `Scorer._basis`


class _Explained(NamedTuple):
    history: History
    query: Query | None
    edges: Ints  # places in the history
    messages: Floats  # [edges, width]


class Scorer:
    """Items are named by position. Those from `len(model.item_ids)` on are in no index.

    Its arrays are replaced, never changed, so that callers can cache by their identity.
    """

    def __init__(self, model: Model | None, trend: Trend | None = None) -> None:
        self.model = model
        self.trend = trend or (model.trend if model else Trend.untuned(1.0))
        self.positions = Positions(model.item_ids if model else Ids.of([]))
        self.described: Ints = NO_POSITIONS  # ascending: newer items that have a vector
        # These may be shorter than `positions`; the items beyond them have 0.
        self.trending: Floats = model.bundle.arrays["trending"] if model else np.empty(0)
        self.shunned: Mask = model.bundle.arrays["shunned"] if model else np.empty(0, bool)
        self.live_bias: Floats | None = None  # None if live counts play no part in this model
        self._present: float = model.bundle.manifest.get("present", 0.0) if model else 0.0
        self._likes: Floats = np.empty(0)
        self._encoder = model.new_encoder() if model else None
        self._has_text = bool(self._encoder and self._encoder.blocks.widths["text"])
        self._waiting: tuple[Ints, Floats] | None = None
        self._explained: _Explained | None = None
        self._encoded: WeakKeyDictionary[History, _Encoded] = WeakKeyDictionary()
        self._descriptions = 0  # how often newer items were given vectors

    @property
    def follows_users(self) -> bool:
        """Whether a query comes from the user's current history, rather than from training."""
        return self._encoder is not None

    def read_counts(self, popularity: Popularity) -> Reading:
        """The counts are by position. This changes nothing, so another thread may do it."""
        first_newer = len(self.positions.modelled)
        popularity.resize(first_newer)
        likes, shunned, bias = popularity.counts[ALL_TIME].copy(), self.shunned, None
        if model := self.model:
            shunned = model.bundle.arrays["shunned"] & (likes[:first_newer] < 0.5)
            if model.live and any(weights := model.live.count_weights):
                bias = np.array(weights, np.float32) @ live_terms(popularity)
                bias[:first_newer] -= model.weights["live_bias"]
        return Reading(self.trend.of(popularity), likes, shunned, bias, popularity.present)

    def set_popularity(self, counts: Popularity | Reading) -> None:
        reading = counts if isinstance(counts, Reading) else self.read_counts(counts)
        self.trending, self._likes, self.live_bias = reading.trending, reading.likes, reading.bias
        self._present, self._waiting = reading.present, None
        if not np.array_equal(reading.shunned, self.shunned):
            self.shunned = reading.shunned
        if reading.bias is not None:
            # With no text, its counts alone can take a newer item into a personal list.
            first_newer = len(self.positions.modelled)
            liked = first_newer + np.flatnonzero(self._likes[first_newer:] > 1e-6)
            if len(added := np.setdiff1d(liked, self.described, assume_unique=True)):
                self._admit(added[np.argsort(-reading.bias[added], kind="stable")])

    def wants_text(self, positions: Ints) -> Mask:
        """Whether `describe` would give each item a vector."""
        if not (self._encoder and self._encoder.blocks.widths["text"]):
            return np.zeros(len(positions), bool)
        is_newer = positions >= len(self.positions.modelled)
        has_room = len(self.described) < MOST_NEWER
        return is_newer if has_room else np.isin(positions, self.described)

    def describe(self, positions: Ints, texts: Sequence[ItemText]) -> None:
        """Give items that are newer than the model a vector. Other positions are passed over."""
        model, encoder = self.model, self._encoder
        newer = np.flatnonzero(self.wants_text(positions) & np.array(list(map(any, texts)), bool))
        if not (model and model.live and encoder and len(newer)):
            return
        newer = newer[np.isin(positions[newer], self._admit(positions[newer]))]
        if len(newer):
            text_encoder = TextEncoder(model.weights, encoder.blocks)
            vectors, inputs = text_encoder.encode([texts[at] for at in newer.tolist()])
            encoder.is_known[positions[newer]] = vectors.any(axis=1)
            vectors[:, encoder.blocks.bias] = model.live.new_item_bias
            encoder.items[positions[newer]], encoder.filter[positions[newer]] = vectors, inputs
            self._waiting = self._explained = None
            self._descriptions += 1

    @cached_property
    def newer_axes(self) -> Floats:
        """[width, fewer], orthonormal: they span all that a text can make of a vector."""
        assert self.model
        assert self._encoder
        blocks = self._encoder.blocks
        axes = np.eye(blocks.width, dtype=np.float32)
        spanning = [self.model.weights["text.to_vector"], axes[blocks.order], axes[[blocks.bias]]]
        return np.linalg.qr(np.concatenate(spanning).T).Q

    def has_vector(self, positions: Ints) -> Mask:
        found = positions < len(self.positions.modelled)
        return found if found.all() else found | is_among(positions, self.described)

    def is_known(self, positions: Ints) -> Mask:
        """Whether the model knows what each item is like, by its edges or by its text."""
        if self._encoder:
            return self._encoder.is_known[positions]
        return positions < len(self.positions.modelled)

    def vectors(self, positions: Ints) -> Floats:
        """[positions, width], for items that have a vector."""
        assert self.model
        return (self._encoder.items if self._encoder else self.model.item_vectors)[positions]

    def queries(self, user_ids: Sequence[str], histories: Sequence[History]) -> list[Query | None]:
        """None for a user whom the model can say nothing about.

        Only the `paper` recipe reads `user_ids`, which are the ids that it was trained with.
        """
        if self.model is None or not histories:
            return [None] * len(histories)
        if self._encoder:
            if stale := [each for each in histories if not self._is_encoded(each)]:
                for history, query in zip(
                    stale, self._queries(stale, self._encode(stale)), strict=True
                ):
                    self._encoded[history] = _Encoded(query, self._basis(history))
            return [self._encoded[history].query for history in histories]
        # That recipe takes an event for a rating, so its item does not come back.
        vectors, rows = self.model.user_vectors, self.model.user_ids.rows(user_ids)
        owns = (history.items[~history.blocks] for history in histories)
        return [
            Query(vectors[row], own, np.full(len(own), PASSED_OVER, np.float32))
            if row >= 0
            else None
            for row, own in zip(rows, owns, strict=True)
        ]

    def scores(self, query: Query, positions: Ints) -> Floats:
        """The exact scores of items that have a vector."""
        scores: Floats = np.vecdot(self.vectors(positions), query.vector)
        if (bias := self.live_bias) is not None:
            scores += bias.take(positions, mode="clip") * (positions < len(bias))
        if len(query.own_items):
            scores += _own_scores(query, positions)
        return scores

    def contributions(self, history: History, positions: Ints) -> Floats:
        """[positions, the history's edges]: each edge's share of each score.

        The rest of a score is the same for every user. Memory grows with the product of the two,
        so give the positions a few at a time.
        """
        shares = np.zeros((len(positions), len(history.items)), np.float32)
        if self._encoder is None or not len(history.items):
            return shares
        if self._explained is None or self._explained.history is not history:
            encoding = self._encode([history])
            self._explained = _Explained(
                history,
                self._queries([history], encoding)[0],
                history.items.searchsorted(encoding.edges.items),
                self._encoder.messages(encoding, 0, np.arange(len(encoding.edges))),
            )
        _, query, edges, messages = self._explained
        shares[:, edges] = self.vectors(positions) @ messages.T
        if query and len(query.own_items):
            own_edges = history.items.searchsorted(positions).clip(max=len(history.items) - 1)
            shares[np.arange(len(positions)), own_edges] += _own_scores(query, positions)
        return shares

    def new_items_for(self, query: Query, allowed: Mask, count: int) -> Ints:
        """Up to `count` allowed items that have had no chance yet and fit the user, best first."""
        if not (self._encoder and self._has_text):
            return NO_POSITIONS
        waiting, directions = self._waiting = self._waiting or self._waiting_items()
        if not len(waiting):
            return NO_POSITIONS
        taste = query.vector[self._encoder.blocks.text]
        fits = directions.dot(taste)
        rows = (fits > LEAST_FIT * max(math.sqrt(taste.dot(taste)), 1e-9)).nonzero()[0]
        items = waiting.take(rows.take((-fits.take(rows)).argsort(kind="stable")))
        if len(allowed) < len(self.positions):
            items = items[items < len(allowed)]
        if len(query.own_items):
            items = items[~is_among(items, query.own_items)]
        offered: Ints = items[allowed[items]][:count]
        return offered

    def _waiting_items(self) -> tuple[Ints, Floats]:
        """Items with a text, no edge in training and few likes since, and their directions."""
        assert self.model
        assert self._encoder
        untried = np.flatnonzero(self.model.bundle.arrays["item_edges"] == 0)
        items = np.concatenate([untried, self.described])
        likes = np.pad(self._likes, (0, 1)).take(items, mode="clip")
        items = items[(likes < CHANCE_LIKES) & self.is_known(items)]
        if len(items) > MOST_WAITING:  # the newest, and others in turns as the days pass
            older = np.random.default_rng(int(abs(self._present)) // 3600).permutation(
                items[: -MOST_WAITING // 2]
            )
            items = np.concatenate([older[: MOST_WAITING // 2], items[-MOST_WAITING // 2 :]])
        texts = self.vectors(items)[:, self._encoder.blocks.text]
        return items, texts / np.linalg.norm(texts, axis=1, keepdims=True).clip(1e-9)

    def _admit(self, positions: Ints) -> Ints:
        """Add as many of these newer items to `described` as there is room for, and return it."""
        added = positions[~np.isin(positions, self.described)]
        if len(positions) > len(added) or len(self.described) < MOST_NEWER:
            self.described = np.union1d(self.described, added[: MOST_NEWER - len(self.described)])
        return self.described

    def _is_encoded(self, history: History) -> bool:
        kept = self._encoded.get(history)
        return kept is not None and kept.basis == self._basis(history)

    def _basis(self, history: History) -> tuple[float, int]:
        """Changes with what else its query depends on: its events' ages, and newer items' text."""
        has_newer = len(history.items) and history.items[-1] >= len(self.positions.modelled)
        present = self._rough_present if len(history.events.items) else 0
        return present, self._descriptions if has_newer else 0

    @property
    def _rough_present(self) -> float:
        return self._present // AGE_STEP * AGE_STEP

    def _encode(self, histories: Sequence[History]) -> Encoding:
        assert self.model
        assert self._encoder
        edges = Edges.of(histories)
        for vocabulary in {h.vocabulary for h in histories if h.vocabulary.added}:
            edges = replace(edges, kinds=vocabulary.codes_in(self.model.vocabulary)[edges.kinds])
        return self._encoder.encode(edges)

    def _queries(self, histories: Sequence[History], encoding: Encoding) -> list[Query | None]:
        assert self.model
        assert self._encoder
        vectors, sizes = encoding.vectors.astype(np.float32), np.diff(encoding.edges.offsets)
        queries = [
            Query(vector.copy(), edges=size) if size else None
            for vector, size in zip(vectors, sizes.tolist(), strict=True)
        ]
        with_events = [at for at, history in enumerate(histories) if len(history.events.items)]
        if with_events:
            scorer = OwnScorer(self.model.weights, self._encoder, self.model.vocabulary)
            for at in with_events:
                own = scorer.describe(histories[at], encoding, at, self._rough_present)
                items = np.concatenate([own.items, own.passed_over])
                scores = np.append(scorer.scores(own), np.full(len(own.passed_over), PASSED_OVER))
                order = items.argsort(kind="stable")
                queries[at] = Query(
                    vectors[at].copy(),
                    items[order],
                    scores[order].astype(np.float32),
                    int(sizes[at]),
                )
        return queries


def _own_scores(query: Query, positions: Ints) -> Floats:
    scores = np.zeros(len(positions), np.float32)
    rows, places = matches(positions, query.own_items)
    scores[rows] = query.own_scores[places]
    return scores
