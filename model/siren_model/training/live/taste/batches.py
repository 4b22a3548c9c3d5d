"""A step's data: some users, the edges hidden from them, and the items to tell those from."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data.edges import Edges
from siren_model.data.kinds import Kinds
from siren_model.training import ranks
from siren_model.training.candidates import Candidates

FEWEST_STEPS = 12  # in an epoch
MOST_USERS = 1024  # in a step
# A larger catalogue is sampled. Too thin a sample lets rare items score too high.
CANDIDATES, MOST_CANDIDATES = 2_048, 4_096
THINNEST = 1 / 64  # of the items, beyond that
CANDIDATES_PER_ROOT = 28  # of the number of items
HIDDEN_SHARES = (0.05, 0.5)  # each user's is drawn anew, so short histories are familiar
# Where items have about this few likes, a dislike's evidence of interest is worth predicting too.
LIKES_PER_ITEM = 2
FRESHNESS = 2.0  # the newest edge weighs e^this times the oldest


class Batch(NamedTuple):
    """Items are named by their place in `rows`, which starts with the candidates."""

    users: Ints
    rows: Ints  # [items in play]: their rows of the table
    log_chances: Floats  # [candidates]: of being drawn
    owners: Ints  # [edges] ascending places in `users`
    items: Ints  # [edges]
    kinds: Ints  # [edges]
    liked: Mask  # [edges]
    strengths: Floats  # [edges]
    visible: Mask  # [edges]
    targets: Floats  # [edges]: weights in the loss; 0 where visible


def freshness(edges: Edges) -> Floats:
    """[edges] float32 of mean 1, by rank in time. An undated edge counts as the oldest."""
    times = np.fmax(edges.times, -np.inf)
    sample = np.sort(times[:: max(len(times) // 10_000, 1)])
    marks = sample[:: max(len(sample) // 100, 1)]
    by_rank = np.exp(FRESHNESS * np.linspace(0, 1, len(marks) + 1, dtype=np.float32))
    places = torch.bucketize(torch.from_numpy(times), torch.tensor(marks), out_int32=True)
    weights: Floats = by_rank[places.numpy()]
    weights /= weights.mean()
    return weights


def steps_for(users: int) -> int:
    return max(math.ceil(users / MOST_USERS), min(FEWEST_STEPS, users))


class Batches:
    def __init__(
        self,
        edges: Edges,
        vocabulary: Kinds,
        random: np.random.Generator,
        users: Ints | None = None,
        fresh: Floats | None = None,
    ) -> None:
        """With `users`, an epoch has only those, in steps of the usual size.

        `fresh` [edges] weighs them as targets.
        """
        self.edges, self.random, self.fresh = edges, random, fresh
        self.kind_weights = vocabulary.starting_weights
        everyone = np.flatnonzero(np.diff(edges.offsets))
        self.users = everyone if users is None else users
        self.steps = math.ceil(steps_for(len(everyone)) * len(self.users) / len(everyone)) or 1
        degrees = np.bincount(edges.items, minlength=edges.shape[1])
        rated = np.count_nonzero(degrees)
        count = min(max(CANDIDATES_PER_ROOT * math.isqrt(rated), CANDIDATES), MOST_CANDIDATES)
        count = max(count, int(THINNEST * rated))
        self.candidates = Candidates((degrees + 1.0) ** 0.75 * (degrees > 0), count, random)
        self.dislike_weight = min(0.5, LIKES_PER_ITEM * rated / edges.liked.sum())

    def epoch(self) -> Iterator[Batch]:
        """Every user once."""
        self.candidates.shuffle()
        return map(self._batch, np.array_split(self.random.permutation(self.users), self.steps))

    def _batch(self, users: Ints) -> Batch:
        edges = self.edges
        owners, rows = edges.rows_of(users)
        kinds, liked, strengths = edges.kinds[rows], edges.liked[rows], edges.strengths[rows]
        shares = self.random.uniform(*HIDDEN_SHARES, len(users)).astype(np.float32)
        is_hidden = self.random.random(len(rows), np.float32) < shares[owners]
        targets = (
            np.where(liked, self.kind_weights[kinds], self.dislike_weight * strengths) * is_hidden
        )
        if self.fresh is not None:
            targets *= self.fresh[rows]
        # A user weighs as much as the square root of their targets.
        targets /= np.sqrt(np.bincount(owners, targets).clip(1e-9))[owners] * len(users)

        in_play, log_chances, items = self.candidates.draw(edges.items[rows])
        # Every rank draws the same batch, so the same rows are in play, and keeps some users.
        first, end = (len(users) * (ranks.rank() + n) // ranks.count() for n in (0, 1))
        mine = slice(*owners.searchsorted([first, end]))
        visible = ~is_hidden & (strengths > 0)
        columns: list[Any] = [owners - first, items, kinds, liked, strengths, visible, targets]
        return Batch(users[first:end], in_play, log_chances, *(each[mine] for each in columns))
