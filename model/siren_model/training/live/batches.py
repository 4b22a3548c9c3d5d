"""A step's data: some users, the ratings hidden from them, and the items to tell those from."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data.interactions import Interactions
from siren_model.training import ranks
from siren_model.training.validation import rows_of

FEWEST_STEPS = 12  # in an epoch
MOST_USERS = 1024  # in a step
# A larger catalogue is sampled. Too thin a sample lets rare items score too high.
CANDIDATES, MOST_CANDIDATES, CANDIDATE_SHARE = 4096, 16_384, 1 / 16
HIDDEN_SHARES = (0.05, 0.5)  # each user's is drawn anew, so short histories are familiar
# Where items have about this few likes, a dislike's evidence of interest is worth predicting too.
LIKES_PER_ITEM = 2
FRESHNESS = 2.0  # the newest rating weighs e^this times the oldest


class Batch(NamedTuple):
    """Items are named by their place in `rows`, which starts with the candidates."""

    users: Ints
    rows: Ints  # [items in play]: their rows of the table
    log_chances: Floats  # [candidates]: of being drawn
    owners: Ints  # [ratings] ascending places in `users`
    items: Ints  # [ratings]
    liked: Mask  # [ratings]
    visible: Mask  # [ratings]
    targets: Floats  # [ratings]: weights in the loss; 0 where visible


def freshness(ratings: Interactions) -> Floats:
    """[ratings] float32 of mean 1, by rank in time. An undated rating counts as the oldest."""
    times = np.nan_to_num(ratings.times, nan=-np.inf)
    sample = np.sort(times[:: max(len(times) // 10_000, 1)])
    marks = sample[:: max(len(sample) // 100, 1)]
    by_rank = np.exp(FRESHNESS * np.linspace(0, 1, len(marks) + 1, dtype=np.float32))
    weights: Floats = by_rank[marks.searchsorted(times)]
    weights /= weights.mean()
    return weights


def steps_for(users: int) -> int:
    return max(math.ceil(users / MOST_USERS), min(FEWEST_STEPS, users))


class Batches:
    def __init__(
        self,
        ratings: Interactions,
        random: np.random.Generator,
        users: Ints | None,
        fresh: Floats | None = None,
    ) -> None:
        """With `users`, an epoch has only those, in steps of the usual size.

        `fresh` [ratings] weighs them as targets.
        """
        self.ratings, self.random, self.fresh = ratings, random, fresh
        everyone = np.flatnonzero(np.diff(ratings.offsets))
        self.users = everyone if users is None else users
        self.steps = math.ceil(steps_for(len(everyone)) * len(self.users) / len(everyone)) or 1
        degrees = np.bincount(ratings.items, minlength=len(ratings.item_ids))
        count = min(max(int(CANDIDATE_SHARE * len(degrees)), CANDIDATES), MOST_CANDIDATES)
        self.chances = _chances((degrees + 1.0) ** 0.75, count)
        self.dislike_weight = min(0.5, LIKES_PER_ITEM * len(degrees) / ratings.liked.sum())
        self.places = np.zeros(len(degrees), np.int32)

    def epoch(self) -> Iterator[Batch]:
        """Every user once."""
        order = self.random.permutation(len(self.chances))
        line = self.chances[order].cumsum()
        for users in np.array_split(self.random.permutation(self.users), self.steps):
            # Systematic sampling: evenly spaced points on a line of the chances, end to end.
            points = np.arange(round(line[-1])) + self.random.uniform(1e-6, 1 - 1e-6)
            yield self._batch(users, np.sort(order[line.searchsorted(points)]))

    def _batch(self, users: Ints, candidates: Ints) -> Batch:
        owners, rows = rows_of(self.ratings, users)
        items, liked = self.ratings.items[rows], self.ratings.liked[rows]
        shares = self.random.uniform(*HIDDEN_SHARES, len(users)).astype(np.float32)
        visible = self.random.random(len(rows), np.float32) >= shares[owners]
        targets = np.where(liked, 1.0, self.dislike_weight) * ~visible
        if self.fresh is not None:
            targets *= self.fresh[rows]
        # A user weighs as much as the square root of their targets.
        targets /= np.sqrt(np.bincount(owners, targets).clip(1e-9))[owners] * len(users)

        self.places[items] = np.arange(len(items))
        self.places[candidates] = -1
        others = np.sort(items[self.places[items] == np.arange(len(items))])  # each just once
        in_play = np.concatenate([candidates, others])
        self.places[in_play] = np.arange(len(in_play))
        log_chances = np.log(self.chances[candidates], dtype=np.float32)
        # Every rank draws the same batch, so the same rows are in play, and keeps some users.
        first, end = (len(users) * (ranks.rank() + n) // ranks.count() for n in (0, 1))
        mine = slice(*owners.searchsorted([first, end]))
        columns: list[Any] = [owners - first, self.places[items], liked, visible, targets]
        return Batch(users[first:end], in_play, log_chances, *(each[mine] for each in columns))


def _chances(weights: Floats, count: int) -> Floats:
    """Chances that add up to `count`, in proportion to `weights` except that none exceeds 1."""
    if len(weights) <= count:
        return np.ones(len(weights))
    falling = np.sort(weights)[::-1]
    factors = (count - np.arange(count)) / falling[::-1].cumsum()[::-1][:count]
    chances: Floats = (weights * factors.max()).clip(max=1)
    return chances
