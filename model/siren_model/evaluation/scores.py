"""The figures of a report: accuracy at each cut-off, overall and by length of history."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.evaluation import metrics

# Lists by the length of their user's history: from the first bound, up to the second.
GROUPS = {"all": (0, math.inf), "0-19": (0, 20), "20-49": (20, 50), "50+": (50, math.inf)}
MEASURES = ("precision", "recall", "ndcg", "dislike_rate", "coverage")


@dataclass(frozen=True, kw_only=True)
class Score:
    """Means over the group's lists."""

    method: str
    k: int
    group: str
    users: int
    precision: float
    recall: float
    ndcg: float
    ndcg_error: float  # its standard error, with the user as the unit
    dislike_rate: float  # the share of places taken by an item that the user went on to dislike
    coverage: float  # the share of the items that are in some list


class Judged(NamedTuple):
    """Some lists, and what became of them."""

    users: Ints  # [lists]
    history_lengths: Ints  # [lists]
    relevant: Ints  # [lists]: how many items each should find
    items: Ints  # [lists, K]; -1 fills a short list
    hits: Mask  # [lists, K]
    disliked: Mask  # [lists, K]
    catalogue_size: int

    def scores(self, method: str, cutoffs: Sequence[int]) -> list[Score]:
        """One for each cut-off and each group with lists."""
        scores = []
        for k in cutoffs:
            for group, (fewest, too_many) in GROUPS.items():
                members = (fewest <= self.history_lengths) & (self.history_lengths < too_many)
                if not members.any():
                    continue
                listed, hits = self.items[members, :k], self.hits[members, :k]
                ndcg = metrics.ndcg(hits, self.relevant[members])
                scores.append(
                    Score(
                        method=method,
                        k=k,
                        group=group,
                        users=len(np.unique(self.users[members])),
                        precision=float(metrics.precision(hits).mean()),
                        recall=float(metrics.recall(hits, self.relevant[members]).mean()),
                        ndcg=float(ndcg.mean()),
                        ndcg_error=error_by_user(ndcg, self.users[members]),
                        dislike_rate=float(self.disliked[members, :k].mean()),
                        coverage=len(np.unique(listed[listed >= 0])) / self.catalogue_size,
                    )
                )
        return scores


def error_by_user(values: Floats, users: Ints) -> float:
    """The standard error of the mean, where one user's values are not independent."""
    sums = np.bincount(np.unique(users, return_inverse=True)[1], values - values.mean())
    return metrics.standard_error(sums) * len(sums) / len(values)


def mean_over_folds(scores: Iterable[Score]) -> list[Score]:
    alike = defaultdict(list)
    for score in scores:
        alike[score.method, score.k, score.group].append(score)
    return [
        replace(
            folds[0],
            users=round(fmean(fold.users for fold in folds)),
            **{name: fmean(getattr(f, name) for f in folds) for name in (*MEASURES, "ndcg_error")},  # type: ignore[arg-type]
        )
        for folds in alike.values()
    ]
