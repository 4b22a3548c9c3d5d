"""How well lists match ratings that training never saw, overall and by sparsity group."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from siren_model.arrays import Floats, Ints
from siren_model.bundle.model import Model
from siren_model.data.ids import Ids
from siren_model.data.interactions import Interactions
from siren_model.data.scale import Scale
from siren_model.data.trend import Trend
from siren_model.errors import NotEnoughRatings
from siren_model.evaluation import metrics
from siren_model.ranking.lists import recommend_users

# Users by their number of training ratings: from the first bound, up to the second.
GROUPS = {"all": (0, math.inf), "0-19": (0, 20), "20-49": (20, 50), "50+": (50, math.inf)}
MEASURES = ("precision", "recall", "ndcg", "dislike_rate", "coverage")


@dataclass(frozen=True, kw_only=True)
class Score:
    """Means over the group's users who like something in the test set."""

    method: str
    k: int
    group: str
    users: int
    precision: float
    recall: float
    ndcg: float
    dislike_rate: float  # the share of places taken by an item that the user rated low
    coverage: float  # the share of the training items that are in some user's list


class Lists(NamedTuple):
    """Best first, one for each user of the test set."""

    items: Ints  # [test users, K] codes of the training set; -1 fills a short list
    scores: Floats  # [test users, K]


def default_dislike_below(scale: Scale) -> float:
    """The bottom three eighths of the scale: one and two stars of five, or a thumb down."""
    return min(scale.low + 0.375 * (scale.high - scale.low), scale.like_above + 1e-9)


class Protocol:
    """Every item that a user has not rated in `train` is ranked; likes in `test` are relevant.

    Users and items that training never saw still count: the users get the trending list, and
    the items are misses.
    """

    def __init__(
        self,
        train: Interactions,
        test: Interactions,
        cutoffs: Sequence[int],
        dislike_below: float | None = None,
    ) -> None:
        if not test.liked.any():
            raise NotEnoughRatings(
                f"none of the {len(test):,} test ratings is a like (the scale is {test.scale})"
            )
        self.train, self.test, self.cutoffs = train, test, cutoffs
        self.dislike_below = (
            default_dislike_below(test.scale) if dislike_below is None else dislike_below
        )
        self.relevant = metrics.held_out_likes(test)
        # Each table has an entry at its end for code -1, the id that the other set lacks.
        self.test_codes = np.append(Ids.of(test.item_ids).rows(train.item_ids), -1)
        self.train_users = Ids.of(train.user_ids).rows(test.user_ids)
        self.history_lengths = np.append(np.diff(train.offsets), 0)[self.train_users]

    def repeated_likes(self) -> int:
        """Test likes of a pair that training has too, which no list can hold."""
        test, size = self.test, len(self.test.item_ids)
        codes = self.test_codes[self.train.items]
        trained = (self.train.users.astype(np.int64) * size + codes)[codes >= 0]
        liked = self.train_users[test.users[test.liked]] * size + test.items[test.liked]
        return int(np.isin(liked, trained).sum())

    def lists(self, model: Model | None, trend: Trend | None = None) -> Lists:
        """What the service would answer. Without a model, that is the trending list."""
        shape = len(self.test.user_ids), max(self.cutoffs)
        lists = Lists(np.full(shape, -1, np.int32), np.zeros(shape))
        codes = {item_id: code for code, item_id in enumerate(self.train.item_ids)}
        listings = recommend_users(model, self.train, self.test.user_ids, shape[1], trend=trend)
        for items, scores, listing in zip(*lists, listings, strict=True):
            items[: len(listing.item_ids)] = [codes[item_id] for item_id in listing.item_ids]
            scores[: len(listing.scores)] = listing.scores
        return lists

    def score(self, method: str, items: Ints) -> list[Score]:
        """One Score for each cut-off and each group with users. `items` is as in `Lists`."""
        users = np.flatnonzero(self.relevant)
        items, relevant, lengths = items[users], self.relevant[users], self.history_lengths[users]
        values = metrics.held_out_values(self.test, users, self.test_codes[items])
        scores = []
        for k in self.cutoffs:
            for group, (fewest, too_many) in GROUPS.items():
                members = (fewest <= lengths) & (lengths < too_many)
                if not members.any():
                    continue
                listed, top = items[members, :k], values[members, :k]
                hits = top > self.test.scale.like_above
                scores.append(
                    Score(
                        method=method,
                        k=k,
                        group=group,
                        users=len(hits),
                        precision=float(metrics.precision(hits).mean()),
                        recall=float(metrics.recall(hits, relevant[members]).mean()),
                        ndcg=float(metrics.ndcg(hits, relevant[members]).mean()),
                        dislike_rate=float((top < self.dislike_below).mean()),
                        coverage=len(np.unique(listed[listed >= 0])) / len(self.train.item_ids),
                    )
                )
        return scores

    def score_baselines(self, trend: Trend) -> list[Score]:
        """The lists that need no model: the most liked ever, and the most liked lately."""
        popular = self.score("popular", self.lists(None, Trend(weight=0.0)).items)
        return popular + self.score("trending", self.lists(None, trend).items)

    def rows(self, lists: Lists) -> Iterator[tuple[str, str, float]]:
        """User id, item id and score."""
        for user_id, items, scores in zip(self.test.user_ids, *lists, strict=True):
            for item, score in zip(items.tolist(), scores.tolist(), strict=True):
                if item >= 0:
                    yield user_id, self.train.item_ids[item], score


def mean_over_folds(scores: Iterable[Score]) -> list[Score]:
    alike = defaultdict(list)
    for score in scores:
        alike[score.method, score.k, score.group].append(score)
    return [
        replace(
            folds[0],
            users=round(fmean(fold.users for fold in folds)),
            **{name: fmean(getattr(fold, name) for fold in folds) for name in MEASURES},  # type: ignore[arg-type]
        )
        for folds in alike.values()
    ]
