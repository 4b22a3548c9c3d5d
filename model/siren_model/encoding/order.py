"""The `order` block of a user's vector, in NumPy: one hop, with newer edges weighing more.

    x_j = LayerNorm(item_j) ⊙ role_j · strength_j
    S_g = Σ_j w_gj x_j / √(Σ_j w_gj²),    w_gj = exp(clock_g(j) - clock_g(newest))
    z   = LayerNorm(Σ_g gate_g ⊙ S_g) · output + shift

Each sum g has a clock of its own, which counts steps or days. Edges with one timestamp have
the same reading on every clock, so they have no order. Without the matrix `output`, one episode
would lead to the one before as much as to the one after.
"""

from collections.abc import Mapping

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data.popularity import DAY

KEPT_PER_STEP = np.array([1e-6, 0.5, 0.8, 0.95, 1.0])
FADING_DAYS = np.array([0.5, 30.0])
SUMS = len(KEPT_PER_STEP) + len(FADING_DAYS)
WINDOW = 400  # the newest edges; older ones count in the other blocks
EPSILON = 1e-5
# Rows of `roles` before those of the kinds. A dislike's is not learnt, so that it cannot come to
# mean interest in one direction and steer in another.
DISLIKE, NEUTRAL, FIRST_KIND = 0, 1, 2
DISLIKE_ROLE = 0.5


def roles_of(kinds: Ints, liked: Mask, aversions: Floats) -> Ints:
    return np.where(liked, FIRST_KIND + kinds, np.where(aversions > 0, DISLIKE, NEUTRAL))


def clocks(steps: Ints, times: Floats) -> Floats:
    """[sums, edges], from how many of the user's edges are no newer than each, and its time."""
    by_step = -np.log(KEPT_PER_STEP)[:, None] * steps
    return np.concatenate([by_step, times / (FADING_DAYS[:, None] * DAY)])


class OrderEncoder:
    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self.roles, self.gates = weights["order.roles"], weights["order.gates"]
        self.output, self.shift = weights["order.output"], weights["order.shift"]

    def parts(
        self, users: Ints, vectors: Floats, roles: Ints, strengths: Floats, times: Floats
    ) -> Floats:
        """[edges, d], for edges in ascending order of user. z is a user's sum · output + shift."""
        starts = np.flatnonzero(np.diff(users, prepend=-1))
        owners = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(users)))
        weights = _fading(owners, starts, times) * strengths

        x = _centred(vectors.copy())
        weights /= np.sqrt(np.vecdot(x, x) / x.shape[1] + EPSILON)
        x *= self.roles[roles]
        x *= weights.astype(np.float32).T @ self.gates
        parts = _centred(x)
        totals = np.add.reduceat(parts, starts)
        parts /= np.sqrt(np.vecdot(totals, totals) / x.shape[1] + EPSILON)[owners, None]
        return parts

    def vectors(self, totals: Floats) -> Floats:
        """z: [users, d]. In float64, so that a batch's size cannot change a rounding."""
        z: Floats = totals.astype(np.float64) @ self.output + self.shift
        return z


def _fading(owners: Ints, starts: Ints, times: Floats) -> Floats:
    """[sums, edges]: w, of length 1 for each user. An undated edge is older than any other."""
    times = np.where(np.isnan(times), 0, times)
    order = np.lexsort((times, owners))
    times, places = times[order], np.arange(len(order))
    ends_moment = (np.diff(times, append=np.inf) != 0) | (np.diff(owners, append=-1) != 0)
    steps = np.minimum.accumulate(np.where(ends_moment, places, len(order))[::-1])[::-1]
    newest = np.append(starts[1:], len(order))[owners] - 1
    readings = clocks(steps - newest, times - times[newest])
    # Tiny weights would become denormal numbers, which are slow.
    weights = np.exp(readings) * ((readings > -20) & (newest - places < WINDOW))
    weights /= np.sqrt(np.add.reduceat(weights**2, starts, axis=1))[:, owners]
    unsorted: Floats = np.empty_like(weights)
    unsorted[:, order] = weights
    return unsorted


def _centred(rows: Floats) -> Floats:
    rows -= rows.sum(axis=1, keepdims=True) / rows.shape[1]
    return rows
