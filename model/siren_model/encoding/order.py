"""The `order` block of a user's vector, in NumPy: one hop, with newer edges weighing more.

    x_j = LayerNorm(item_j) ⊙ role_j · strength_j
    S_g = Σ_j w_gj x_j / √(Σ_j w_gj²),    w_gj = exp(clock_g(j) - clock_g(newest))
    z   = LayerNorm(Σ_g gate_g ⊙ S_g) · output + shift

Each sum g has a clock of its own, which counts steps or days. Edges with one timestamp have
the same reading on every clock, so they have no order. Without the matrix `output`, one episode
would lead to the one before as much as to the one after.
"""

from collections.abc import Mapping
from typing import NamedTuple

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


class Ordered(NamedTuple):
    rows: Ints  # the edges that count
    parts: Floats  # [rows, d]: z is their sum · output + shift


class OrderEncoder:
    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self.roles, self.gates = weights["order.roles"], weights["order.gates"]
        self.output, self.shift = weights["order.output"], weights["order.shift"]

    def parts(self, vectors: Floats, roles: Ints, strengths: Floats, times: Floats) -> Ordered:
        """From one user's edges. An undated edge is older than any other."""
        times = np.where(np.isnan(times), 0, times)
        rows = times.argsort(kind="stable")[-WINDOW:]
        times = times[rows]
        readings = clocks(times.searchsorted(times, side="right"), times)
        weights = np.exp(readings - readings[:, -1:])
        weights *= strengths[rows] / np.sqrt(np.vecdot(weights, weights))[:, None]
        weights[weights < 1e-9] = 0  # denormal numbers are slow

        x = _centred(vectors[rows])
        x /= np.sqrt(np.vecdot(x, x) / x.shape[1] + EPSILON)[:, None]
        parts = _centred(weights.astype(np.float32).T @ self.gates * x * self.roles[roles[rows]])
        total = parts.sum(axis=0)
        parts /= np.sqrt(total @ total / len(total) + EPSILON)
        return Ordered(rows, parts)


def _centred(rows: Floats) -> Floats:
    rows -= rows.sum(axis=1, keepdims=True) / rows.shape[1]
    return rows
