"""Whether a candidate may replace the active model.

Three things are judged: the figures of its validation, the weights that it will serve with, and,
where its figures are well below the active model's, both models on likes that neither has seen.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from siren_model.bundle.fitted import Validation
from siren_model.bundle.model import Model
from siren_model.data.interactions import Interactions
from siren_model.data.popularity import DAY
from siren_model.evaluation.metrics import standard_error
from siren_service.retrain.cases import Cases

JUDGED_FROM_USERS = 30  # with fewer, a model is better than none and nothing can be measured
SAMPLED_USERS = 200
SAME_LIST_SHARE = 0.95
LEAST_RECALL = 0.9
STANDARD_ERRORS = 3.0
NEARLY = 0.95  # of another list's nDCG
SHARE_OF_ACTIVE = 0.85
# A later period is a different test: how far trending can be beaten swings from week to week.
SHARE_OF_ACTIVE_BY_TIME = 0.7
RECORD_SECONDS = 7 * DAY  # for which the active model's recorded figures can refuse a candidate
# The final weights must keep this share of validation's ratio to trending, within these bounds.
SHARE_OF_VALIDATION, LEAST_RATIO, MOST_RATIO = 0.6, 0.6, 2.0
CLEAR_HITS = 10  # if validation promises that many, a tenth as many is not bad luck

type Trainer = Callable[[Interactions], Model]


class Incumbent(NamedTuple):
    """The active model."""

    model: Model
    age: float  # seconds


def objection(
    candidate: Model, data: Interactions, active: Incumbent | None, train: Trainer | None = None
) -> str | None:
    """Why the candidate, which learnt `data`, must not serve, if there is a reason.

    `train` repeats its training on other data. Without that, the recorded figures decide.
    """
    if broken := _broken_vectors(candidate):
        return broken
    new, old = candidate.validation, active.model.validation if active else None
    if new is None or new.users < JUDGED_FROM_USERS:
        if old and (new is None or new.users < old.users / 2):
            return "too little of the data could be validated on, unlike for the active model"
        return None
    if _is_below_trending(new):
        return f"its nDCG is {new.ndcg:.4f}, clearly below trending's {new.trending_ndcg:.4f}"
    if final := _final_weights(candidate, new, data):
        return final
    if active and (drop := _drop(candidate, new, active.model)):
        return _confirmed(drop, new, data, active, train) if train else drop
    return None


def _broken_vectors(model: Model) -> str | None:
    if not model.is_personal:  # validation chose popularity
        return None
    # Not the users that the index was calibrated on.
    users = model.user_vectors[:: math.ceil(len(model.user_vectors) / SAMPLED_USERS)]
    index, everything = model.indexes["items"], np.ones(len(model.item_ids), bool)
    if len(users) >= JUDGED_FROM_USERS and len(everything) > 20:
        lists = Counter(index.search(user, 20, everything)[0].tobytes() for user in users)
        if max(lists.values()) >= SAME_LIST_SHARE * len(users):
            return "it has collapsed: every user gets the same list"
    if (recall := index.recall(users)) < LEAST_RECALL:
        return f"its index finds only {recall:.0%} of what exact search finds"
    return None


def _is_below_trending(validation: Validation) -> bool:
    trending, noise = validation.trending_ndcg, STANDARD_ERRORS * validation.standard_error
    return trending - validation.ndcg > max(noise, (1 - NEARLY) * trending)


def _final_weights(candidate: Model, validation: Validation, data: Interactions) -> str | None:
    """Validation saw earlier weights. These have learnt the cases, so sound ones pass easily."""
    cases = Cases.choose(data, validation.by_time)
    if len(cases.rows) < JUDGED_FROM_USERS:
        return None
    expected = LEAST_RATIO
    if validation.trending_ndcg:
        at_least = validation.ndcg - STANDARD_ERRORS * validation.standard_error
        expected = SHARE_OF_VALIDATION * at_least / validation.trending_ndcg
    own, trending = cases.ndcg(candidate)
    shortfall = np.clip(expected, LEAST_RATIO, MOST_RATIO) * trending - own
    # On sparse data trending finds too few for that to be significant, but validation found many.
    promised = validation.ndcg * len(own) if candidate.is_personal else 0
    is_far_short = promised >= CLEAR_HITS and own.sum() < min(
        promised / CLEAR_HITS, LEAST_RATIO * float(trending.sum())
    )
    if is_far_short or shortfall.mean() > STANDARD_ERRORS * standard_error(shortfall):
        return (
            f"its final weights do not bear out its validation: they score {own.mean():.4f} "
            f"on {len(own)} users' likes, where trending scores {trending.mean():.4f}"
        )
    return None


def _drop(candidate: Model, new: Validation, active: Model) -> str | None:
    """Compares each run's own held-out ratio to trending, where they measure the same thing."""
    # A warm retrain's own figure is from a few new ratings, which may not be typical.
    old = active.lineage.origin if active.lineage else active.validation
    if old is None or _method(candidate, new) != _method(active, old):
        return None
    if old.users < JUDGED_FROM_USERS or not new.trending_ndcg or not old.trending_ndcg:
        return None
    (ratio, error), (old_ratio, old_error) = _ratio(new), _ratio(old)
    share = SHARE_OF_ACTIVE_BY_TIME if new.by_time else SHARE_OF_ACTIVE
    noise = STANDARD_ERRORS * math.hypot(error, old_error)
    if old_ratio - ratio <= max(noise, (1 - share) * old_ratio):
        return None
    return (
        f"its nDCG is {ratio:.2f} times trending's, "
        f"clearly below the active model's {old_ratio:.2f} times"
    )


def _confirmed(
    drop: str, new: Validation, data: Interactions, active: Incumbent, train: Trainer
) -> str | None:
    """A drop may only mean that the traffic has changed, and trending is harder to beat."""
    learnt, is_recent = active.model.learnt(data)[1], active.age < RECORD_SECONDS
    if learnt.sum() < len(active.model.bundle.arrays["rated_items"]) / 2:
        beats_trending = new.ndcg - new.trending_ndcg > STANDARD_ERRORS * new.standard_error
        if beats_trending or not is_recent:
            return None
        return f"{drop}, and most of what that model learnt is gone, as after a faulty import"
    cases = Cases.choose(data, new.by_time, ~learnt)
    if len(cases.rows) < JUDGED_FROM_USERS:
        return drop if is_recent else None
    fresh, stale = (cases.ndcg(model)[0].mean() for model in (train(cases.others()), active.model))
    if fresh >= NEARLY * stale:
        return None
    return f"{drop}, and on likes that neither has seen it scores {fresh:.4f} against {stale:.4f}"


def _method(model: Model, validation: Validation) -> object:
    manifest = model.bundle.manifest
    return manifest["format"], manifest["settings"]["recipe"], model.scale, validation.by_time


def _ratio(validation: Validation) -> tuple[float, float]:
    """The ratio to trending, and its standard error."""
    ratio = validation.ndcg / validation.trending_ndcg
    # A high ratio magnifies the noise of its small denominator.
    return ratio, validation.standard_error / validation.trending_ndcg * math.sqrt(max(ratio, 1))
