"""Ratings held out of training, and nDCG@10 on them at a cost that stays bounded."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from siren_model.arrays import Floats, Ints, Mask
from siren_model.bundle.fitted import Validation
from siren_model.bundle.parent import Parent
from siren_model.data import splitting
from siren_model.data.interactions import Interactions
from siren_model.data.popularity import DAY
from siren_model.data.trend import Trend
from siren_model.evaluation import metrics

K = 10
SHARE = 0.1
MOST_NEWEST = 50_000  # ratings
MOST_USERS = 10_000
FEWEST_USERS = 20  # below this, a figure would be noise
ENOUGH_USERS = 200  # who come back in the newest ratings, for those alone to judge a model
SCORES_PER_EXAM = 200_000_000
SCORES_PER_CHUNK = 4_000_000
HALF_LIVES = tuple(days * DAY for days in (1, 2, 4, 7, 14, 30, 90, 365))
TREND_WEIGHTS = (0.5, 0.9, 0.99)


@dataclass(frozen=True)
class ValidationSet:
    """Some users, each with a held-out like, to be given lists of what they have not rated."""

    known: Interactions
    held: Interactions
    users: Ints  # ascending
    by_time: bool
    spare: Ints | None = None  # more such users, left out to save time

    def widened(self) -> ValidationSet:
        """For a choice among many close candidates, where a small sample picks noise."""
        if self.spare is None:
            return self
        return replace(self, users=np.union1d(self.users, self.spare), spare=None)

    @cached_property
    def relevant(self) -> Ints:
        return metrics.held_out_likes(self.held)[self.users]

    def ndcg(self, lists: Ints) -> Floats:
        """[users, K] items, best first -> [users]."""
        return metrics.ndcg(self.hits(lists), self.relevant)

    def hits(self, lists: Ints) -> Mask:
        return metrics.held_out_values(self.held, self.users, lists) > self.held.scale.like_above

    def rated(self, lists: Ints) -> Mask:
        return ~np.isnan(metrics.held_out_values(self.known, self.users, lists))

    def lists(self, user_vectors: Floats, item_vectors: Floats, k: int = K) -> Ints:
        """[users, k], by exact search. `user_vectors` has a row for each of `users`."""
        queries, items = torch.from_numpy(user_vectors), torch.from_numpy(item_vectors)
        size = max(SCORES_PER_CHUNK // len(items), 64)
        buffer, found = torch.empty(min(size, len(queries)), len(items)), []
        for start in range(0, len(queries), size):
            chunk = queries[start : start + size]
            scores = torch.mm(chunk, items.T, out=buffer[: len(chunk)])
            owners, rows = rows_of(self.known, self.users[start : start + size])
            scores.numpy()[owners, self.known.items[rows]] = -np.inf
            found.append(scores.topk(min(k, len(items))).indices.numpy())
        return np.concatenate(found)

    def score(self, user_vectors: Floats, item_vectors: Floats) -> Floats:
        """[users]: the nDCG of these vectors."""
        return self.ndcg(self.lists(user_vectors, item_vectors))

    def score_ranking(self, item_scores: Floats) -> Floats:
        """[users]: the nDCG of one ranking for everyone."""
        order = np.argsort(-item_scores, kind="stable")
        k, (owners, rated) = min(K, len(order)), self._rated
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        places = ranks[rated]
        depth = 4 * k
        while True:  # the top of the ranking is nearly always enough
            taken = np.zeros((len(self.users), min(depth, len(order))), bool)
            taken[owners[places < depth], places[places < depth]] = True
            if depth >= len(order) or (depth - taken.sum(axis=1)).min() >= k:
                return self.ndcg(order[np.argsort(taken, axis=1, kind="stable")[:, :k]])
            depth *= 4

    def report(
        self, ndcg: Floats, trend: Trend, curve: list[tuple[float, float, float]]
    ) -> Validation:
        """From each user's nDCG, before the model has learnt from the held-out ratings."""
        # Against ratings of all ages, recency would make a weak yardstick, and an unsteady one.
        trending = self.score_ranking((trend if self.by_time else Trend()).of(self.known))
        return Validation(
            users=len(self.users),
            ndcg=float(ndcg.mean()),
            trending_ndcg=float(trending.mean()),
            standard_error=standard_error(ndcg - trending),
            by_time=self.by_time,
            curve=curve,
        )

    @cached_property
    def _rated(self) -> tuple[Ints, Ints]:
        owners, rows = rows_of(self.known, self.users)
        return owners, self.known.items[rows]


@dataclass(frozen=True)
class HoldOut:
    known: Interactions  # to learn from, under the codes of all the ratings
    exam: ValidationSet | None  # judges the model; None when there are too few ratings
    future: ValidationSet | None  # the newest ratings of users who came back; may be `exam` itself
    trend: Trend  # the best on the newest ratings


def hold_out(
    ratings: Interactions, seed: int, parent: Parent | None = None, most_users: int = MOST_USERS
) -> HoldOut:
    """The newest ratings where most are dated, and otherwise some at random.

    Where few users come back in the newest ratings, those judge only recency, and a random
    share judges the rest. With a parent, only ratings that it never saw are held out.
    """
    random = np.random.default_rng(seed)
    most_users = min(max(SCORES_PER_EXAM // len(ratings.item_ids), 2_000), most_users)
    unseen = parent.unseen if parent else None
    pool = ratings if unseen is None else ratings.select(unseen)
    share = SHARE if unseen is None else min(0.5, SHARE * len(ratings) / max(len(pool), 1))
    rows = np.arange(len(ratings)) if unseen is None else np.flatnonzero(unseen)
    newest, drawn = np.zeros((2, len(ratings)), bool)

    def exam_of(known: Interactions, held: Mask, *, newcomers: bool = False) -> ValidationSet:
        part = ratings.select(held)
        users = np.unique(part.users[part.liked])
        users = users[newcomers | (np.diff(known.offsets)[users] > 0)]
        users, spare = np.split(random.permutation(users)[:MOST_USERS], [most_users])
        return ValidationSet(known, part, np.sort(users), held is newest, spare)

    dated = splitting.dated_share(pool)
    if dated > 0.5 and splitting.dated_share(ratings) > 0.5:
        newest[rows] = splitting.newest(pool, min(share, MOST_NEWEST / len(pool)), seed)
    known = ratings.select(~newest)
    exam = future = exam_of(known, newest)
    if len(future.users) < ENOUGH_USERS:
        # Drawn from a sample of users, so that a large store gives up hardly any ratings.
        sample = np.zeros(len(ratings.user_ids), bool)
        sample[random.permutation(np.unique(pool.users))[: 2 * most_users]] = True
        drawn[rows] = sample[pool.users] & (random.random(len(pool), np.float32) < share)
        known = ratings.select(~newest & ~drawn)
        exam, future = exam_of(known, drawn & ~newest), replace(future, known=known)
    untuned = Trend.untuned(splitting.dated_share(ratings))
    if len(exam.users) < FEWEST_USERS or not known.liked.any():
        return HoldOut(ratings, None, None, untuned)
    everyone = exam_of(known, newest, newcomers=True)  # trending is for newcomers above all
    trend = parent.trend if parent else untuned
    if not parent and len(everyone.users) >= FEWEST_USERS:
        trend = _best_trend(everyone)
    return HoldOut(known, exam, future if len(future.users) >= FEWEST_USERS else None, trend)


def rows_of(ratings: Interactions, users: Ints) -> tuple[Ints, Ints]:
    """These users' rows, and before them each row's place in `users`: two of [their ratings]."""
    starts = ratings.offsets[users]
    counts = ratings.offsets[users + 1] - starts
    owners = np.repeat(np.arange(len(users), dtype=np.int32), counts)
    return owners, np.arange(len(owners)) + np.repeat(starts - counts.cumsum() + counts, counts)


def standard_error(values: Floats) -> float:
    return float(values.std()) / math.sqrt(max(len(values) - 1, 1))


def beats(ndcg: Floats, other: Floats, z_threshold: float = 1.0) -> bool:
    """By more than `z_threshold` standard errors, so that noise leaves the defaults alone."""
    return bool((ndcg - other).mean() > z_threshold * standard_error(ndcg - other))


def _best_trend(exam: ValidationSet) -> Trend:
    likes = np.bincount(exam.known.items[exam.known.liked], minlength=len(exam.known.item_ids))
    recent = {life: Trend(life).recent_likes(exam.known) for life in HALF_LIVES}
    trends = [Trend(), *itertools.starmap(Trend, itertools.product(HALF_LIVES, TREND_WEIGHTS))]
    return max(
        trends,
        key=lambda trend: exam.score_ranking(
            trend.scores(likes.astype(np.float64), recent[trend.half_life])
        ).mean(),
    )
