"""The user side of the `live` recipe in NumPy: from a user's ratings to z_u, with no torch.

A vector has three parts, as an item's has: SiReN's learned z, the graph filter, and a 1 that
picks up the item's bias. Dislikes then steer the first two.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data.history import History
from siren_model.data.scale import Scale

DISLIKE_INTEREST = 0.5  # what a dislike says of a user's interests, to the filter; a like says 1
EPSILON = 1e-3  # keeps the attention's rescaling finite
SURPRISE_WITHOUT_LIKES = 0.6  # at least, since then dislikes are all there is to go by
SURPRISE_SOFTNESS = 0.25  # of the step from unsurprising to surprising, in reaches
TYPICAL_RATINGS = 20


class EncoderParams(NamedTuple):
    """The encoder's scalars, stored as the array `dials`."""

    learned: float  # the weight of SiReN's z
    filtered: float  # the weight of the graph filter
    push: float  # of a surprising dislike, in multiples of its own message; 0 ignores dislikes
    reach: float  # how far below the user's best score a dislike is still half surprising
    memory: float  # a rating's weight is (1 + days before the user's newest) ^ -memory
    length_exponent: float = 0.0  # see `restrained`


class _Trace(NamedTuple):
    """One pass through the encoder. Given these, a vector is linear in the ratings."""

    vectors: Floats  # [users, width]
    liked: Mask  # [ratings]
    weights: Floats  # [ratings]: of the item's learned vector in its branch
    interests: Floats  # [ratings]: of the item's row of the filter in the user's vector
    pushes: Floats  # [ratings]
    importance: Floats  # [users, 2]: α^p and α^n, rescaled
    active: Floats  # [users, hidden]: the MLP's ReLU


def aversion(values: Floats, scale: Scale) -> Floats:
    """1 at the bottom of the scale, falling to 0 at its midpoint, and 0 for any like."""
    middle = (scale.low + scale.high) / 2
    strength: Floats = ((middle - values) / (middle - scale.low)).clip(0, 1)
    return strength * (values <= scale.like_above)


def restrained(counts: Ints, length_exponent: float) -> Floats:
    """The factor on z, which grows with a user's ratings until it drowns popularity and recency."""
    factors: Floats = (counts / TYPICAL_RATINGS) ** -length_exponent
    return factors


class Encoder:
    def __init__(self, weights: Mapping[str, Floats], item_vectors: Floats, scale: Scale) -> None:
        self.item_vectors, self.scale = item_vectors, scale
        self.filter = weights["filter"]
        self.dials = EncoderParams(*weights["dials"].tolist())
        self.d = item_vectors.shape[1] - self.filter.shape[1] - 1
        # Products across users are in float64, so that a batch's size cannot change a rounding.
        self.dense = {
            name: array.astype(np.float64).T
            for name, array in weights.items()
            if name.startswith(("mlp.", "attention."))
        }
        self.probes = weights["probes"].astype(np.int64)  # ascending rows of the likeliest items
        self.probe_vectors = item_vectors[self.probes].astype(np.float64).T

    def encode(self, histories: Sequence[History]) -> Floats:
        """[users, width] float32. No history may be empty."""
        return self._trace(histories).vectors.astype(np.float32)

    def contributions(self, history: History, items: Ints) -> Floats:
        """[items, ratings]: each rating's share of each score. The rest is the item's bias."""
        trace, d = self._trace([history]), self.d
        targets, rated = self.item_vectors[items], self.item_vectors[history.items, :d]
        direct = targets[:, :d] @ rated.T
        negative = direct
        if "mlp.hidden.weight" in self.dense:
            hidden = rated @ self.dense["mlp.hidden.weight"] * (trace.active > 0)
            negative = direct + targets[:, :d] @ self.dense["mlp.output.weight"].T @ hidden.T
        alpha_p, alpha_n = trace.importance[0]
        learned = np.where(trace.liked, alpha_p * direct, alpha_n * negative)
        learned = self.dials.learned * trace.weights * (learned - trace.pushes * direct)
        filtered = targets[:, d:-1] @ self.filter[history.items].T
        shares: Floats = learned + trace.interests * (1 - trace.pushes) * filtered
        return shares

    def _trace(self, histories: Sequence[History]) -> _Trace:
        d, counts = self.d, [len(history.items) for history in histories]
        offsets = np.cumsum([0, *counts])
        owners = np.repeat(np.arange(len(counts)), counts)
        columns = [(h.items, h.liked, h.aversions, h.times) for h in histories]
        items, liked, aversions, times = map(np.concatenate, zip(*columns, strict=True))
        weights = (liked | (self.dials.push > 0)).astype(np.float64)
        if self.dials.memory:
            weights *= self._freshness(times, offsets, owners)
        weights /= np.sqrt(np.bincount(owners, weights**2).clip(1e-12))[owners]
        interests = np.where(liked, weights, DISLIKE_INTEREST * weights)

        signed = np.array([weights * liked, weights * ~liked, interests], np.float32)
        branches = np.empty((len(counts), 2, d))
        vectors = np.ones((len(counts), self.item_vectors.shape[1]))
        for user, (start, end) in enumerate(pairwise(offsets.tolist())):
            rated = items[start:end]
            branches[user] = signed[:2, start:end] @ self.item_vectors.take(rated, axis=0)[:, :d]
            vectors[user, d:-1] = signed[2, start:end] @ self.filter.take(rated, axis=0)
        liked_share = np.add.reduceat(weights**2 * liked, offsets[:-1])
        z, importance, active = self._attend(branches, liked_share)
        vectors[:, :d] = self.dials.learned * z
        if self.dials.length_exponent:
            factors = restrained(np.array(counts), self.dials.length_exponent)
            vectors[:, :d] *= factors[:, None]
            weights *= factors[owners]
        filtered = vectors[:, d:-1]
        gains = self.dials.filtered / np.sqrt(np.vecdot(filtered, filtered) + 1e-12)
        filtered *= gains[:, None]
        interests *= gains[owners]

        pushes = self.dials.push * aversions.astype(np.float64)
        trace = _Trace(vectors, liked, weights, interests, pushes, importance, active)
        if pushes.any():
            self._steer(trace, items, owners)
        return trace

    def _freshness(self, times: Floats, offsets: Ints, owners: Ints) -> Floats:
        """[ratings]. An undated rating counts as a year older than the user's dated ones."""
        days = (np.fmax.reduceat(times, offsets[:-1])[owners] - times) / 86_400
        freshness: Floats = (1 + np.where(np.isnan(days), 365, days)) ** -self.dials.memory
        return freshness

    def _attend(self, branches: Floats, share: Floats) -> tuple[Floats, Floats, Floats]:
        """From the sums over likes and dislikes [users, 2, d]: z, both α and the MLP's ReLU."""
        zp, zn, dense = branches[:, 0], branches[:, 1], self.dense
        importance: Floats = np.ones((len(zp), 2))
        active = zn[:, :0]
        if "mlp.hidden.weight" in dense:
            active = np.maximum(zn @ dense["mlp.hidden.weight"], 0)
            zn += active @ dense["mlp.output.weight"]
        if "attention.q.weight" in dense:
            hidden = branches.reshape(-1, self.d) @ dense["attention.transform.weight"]
            w = np.tanh(hidden + dense["attention.transform.bias"]) @ dense["attention.q.weight"]
            importance = _sigmoid((w[0::2] - w[1::2]) * (1, -1))
            positive, negative = importance.T**2
            importance /= np.sqrt(negative + (positive - negative) * share + EPSILON)[:, None]
        return importance[:, :1] * zp + importance[:, 1:] * zn, importance, active

    def _steer(self, trace: _Trace, items: Ints, owners: Ints) -> None:
        """Push each vector away from its dislikes, and leave the sizes in `trace.pushes`.

        People rate what they chose, so most dislikes tell of an interest. One pushes in proportion
        to its surprise: how near the top of the user's list the item would have stood.
        """
        d, reach, vectors = self.d, self.dials.reach, trace.vectors
        scores = vectors @ self.probe_vectors
        slots = self.probes.searchsorted(items).clip(max=len(self.probes) - 1)
        rated = self.probes[slots] == items
        scores[owners[rated], slots[rated]] = -np.inf
        best = scores.max(axis=1)
        least = SURPRISE_WITHOUT_LIKES * (np.bincount(owners, trace.liked) == 0)

        rows = np.flatnonzero(trace.pushes)
        users, disliked = owners[rows], self.item_vectors.take(items[rows], axis=0)
        # A dislike's message has a part for the learned vector and a part for the filter.
        learned, filtered = disliked[:, :d], self.filter.take(items[rows], axis=0)
        sizes = np.array([self.dials.learned * trace.weights[rows], trace.interests[rows]])
        own = np.vecdot(vectors.astype(np.float32).take(users, axis=0), disliked) - (
            sizes[0] * np.vecdot(learned, learned)
            + sizes[1] * np.vecdot(filtered, disliked[:, d:-1])
        )
        surprise = _sigmoid((1 + (own - best[users]) / reach) / SURPRISE_SOFTNESS)
        trace.pushes[rows] *= np.maximum(least[users], surprise)
        pushes = (sizes * trace.pushes[rows]).astype(np.float32)
        moves = np.zeros(vectors.shape, np.float32)
        ends = users.searchsorted(np.arange(len(best) + 1)).tolist()
        for move, (start, end) in zip(moves, pairwise(ends), strict=True):
            np.matmul(pushes[0, start:end], learned[start:end], out=move[:d])
            np.matmul(pushes[1, start:end], filtered[start:end], out=move[d:-1])
        vectors -= moves


def _sigmoid(x: Floats) -> Floats:
    squashed: Floats = 0.5 + 0.5 * np.tanh(x / 2)
    return squashed
