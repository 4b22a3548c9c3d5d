"""The training set D_S: each rating (u, i), with items j that u has not rated."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from siren_model.arrays import Ints, Mask
from siren_model.data.edges import Edges
from siren_model.training import ranks


class Batch(NamedTuple):
    """A mini-batch D_S', sorted by user. A rating meets every item j in one row of `negatives`."""

    users: Ints  # [ratings]
    items: Ints  # [ratings]
    liked: Mask  # [ratings]
    rows: Ints  # [ratings]: the rating's row of `negatives`
    row_users: Ints  # [rows]
    negatives: Ints  # [rows, draws]


class NegativeSampler:
    """Draws from P(j) ∝ degree(j)^0.75 over the items that a user has not rated.

    Lay the items end to end, each as long as its weight. A draw is a point on the line that is
    left when the user's rated items are cut out. Nothing is rejected and drawn again, so a user
    who rated nearly everything costs no more than any other.
    """

    def __init__(self, edges: Edges, power: float = 0.75) -> None:
        degrees = np.bincount(edges.items, minlength=edges.shape[1])
        lengths = np.rint(1024 * degrees**power).astype(np.int64)  # whole, so that sums are exact
        self.item_ends = lengths.cumsum()
        self.cut_before = np.concatenate([[0], lengths[edges.items].cumsum()])
        # The users' shortened lines lie end to end too, so that one search serves them all.
        self.user_starts = np.arange(len(edges.offsets)) * self.item_ends[-1]
        self.cut_points = self.user_starts[edges.users] + self.item_ends[edges.items]
        self.cut_points -= self.cut_before[1:]
        self.line_starts = self.user_starts - self.cut_before[edges.offsets]
        self.unrated_length = np.diff(self.line_starts)

    def draw(self, users: Ints, draws: int, random: np.random.Generator) -> Ints:
        """[users, draws] items. Each user must have an `unrated_length` above zero."""
        along = random.random((len(users), draws)) * self.unrated_length[users, None]
        along.sort(axis=1)  # which speeds up the searches
        points = self.line_starts[users, None] + along.astype(np.int64)
        points += self.cut_before[self.cut_points.searchsorted(points, side="right")]
        points -= self.user_starts[users, None]
        return np.asarray(self.item_ends.searchsorted(points, side="right"), np.int32)


class TrainingSet:
    def __init__(self, edges: Edges, *, draws: int, shared: bool) -> None:
        """With `shared`, all of a user's ratings in a batch meet the same `draws` negatives."""
        self.sampler = NegativeSampler(edges)
        # Someone who rated everything is in no triplet, and learns through the graph alone.
        usable = self.sampler.unrated_length[edges.users] > 0
        self.edges = edges.select(usable & (edges.users % ranks.count() == ranks.rank()))
        self.draws, self.shared = draws, shared

    def epoch(self, steps: int, random: np.random.Generator) -> Iterator[Batch]:
        """Every rating once, dealt at random into `steps` batches."""
        step_of = random.integers(steps, size=len(self.edges), dtype=np.min_scalar_type(steps))
        order = np.argsort(step_of, kind="stable")  # keeps each batch sorted by user
        for chosen in np.split(order, np.bincount(step_of, minlength=steps).cumsum()[:-1]):
            users = self.edges.users[chosen]
            opens_row = np.diff(users, prepend=-1) > 0 if self.shared else users >= 0
            yield Batch(
                users=users,
                items=self.edges.items[chosen],
                liked=self.edges.liked[chosen],
                rows=opens_row.cumsum(dtype=np.int32) - 1,
                row_users=users[opens_row],
                negatives=self.sampler.draw(users[opens_row], self.draws, random),
            )
