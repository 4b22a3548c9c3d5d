"""Whether a candidate may replace the active model."""

import math
from collections import Counter

import numpy as np

from siren_model.bundle.fitted import Validation
from siren_model.bundle.model import Model

JUDGED_FROM_USERS = 30  # with fewer, a model is better than none and nothing can be measured
SAMPLED_USERS = 200
SAME_LIST_SHARE = 0.95
LEAST_RECALL = 0.9
STANDARD_ERRORS = 3.0
SHARE_OF_TRENDING = 0.95
SHARE_OF_ACTIVE = 0.85
# A later period is a different test: how far trending can be beaten swings from week to week.
SHARE_OF_ACTIVE_BY_TIME = 0.7


def objection(candidate: Model, active: Model | None) -> str | None:
    """Why the candidate must not serve, if there is a reason."""
    users = candidate.user_vectors[:: math.ceil(len(candidate.user_vectors) / SAMPLED_USERS)]
    if len(users) >= JUDGED_FROM_USERS and _has_collapsed(candidate, users):
        return "it has collapsed: every user gets the same list"
    # Not the users that the index was calibrated on.
    recall = candidate.indexes["items"].recall(users)
    if recall < LEAST_RECALL:
        return f"its index finds only {recall:.0%} of what exact search finds"
    new = candidate.validation
    if new is None or new.users < JUDGED_FROM_USERS:
        return None
    shortfall = new.trending_ndcg - new.ndcg
    if shortfall > max(
        STANDARD_ERRORS * new.standard_error, (1 - SHARE_OF_TRENDING) * new.trending_ndcg
    ):
        return f"its nDCG is {new.ndcg:.4f}, clearly below trending's {new.trending_ndcg:.4f}"
    if active and active.validation and _comparable(candidate, active):
        # A warm retrain's own figure is from a few new ratings, which may not be typical.
        return _below_active(new, active.lineage.origin if active.lineage else active.validation)
    return None


def _has_collapsed(model: Model, users: np.ndarray) -> bool:
    everything = np.ones(len(model.item_ids), bool)
    lists = Counter(model.indexes["items"].search(u, 20, everything)[0].tobytes() for u in users)
    return len(everything) > 20 and max(lists.values()) >= SAME_LIST_SHARE * len(users)


def _comparable(candidate: Model, active: Model) -> bool:
    recipes = {model.bundle.manifest["settings"]["recipe"] for model in (candidate, active)}
    return len(recipes) == 1 and candidate.scale == active.scale


def _below_active(new: Validation, old: Validation) -> str | None:
    """Compares each run's own held-out ratio to trending.

    Scoring the active model on the candidate's validation would leak: it learnt those ratings.
    """
    if new.by_time != old.by_time or old.users < JUDGED_FROM_USERS:
        return None
    if not new.trending_ndcg or not old.trending_ndcg:
        return None
    (ratio, error), (old_ratio, old_error) = _ratio(new), _ratio(old)
    share = SHARE_OF_ACTIVE_BY_TIME if new.by_time else SHARE_OF_ACTIVE
    if old_ratio - ratio > max(
        STANDARD_ERRORS * math.hypot(error, old_error), (1 - share) * old_ratio
    ):
        return (
            f"its nDCG is {ratio:.2f} times trending's, "
            f"clearly below the active model's {old_ratio:.2f} times"
        )
    return None


def _ratio(validation: Validation) -> tuple[float, float]:
    """The ratio to trending, and its standard error."""
    ratio = validation.ndcg / validation.trending_ndcg
    # A high ratio magnifies the noise of its small denominator.
    return ratio, validation.standard_error / validation.trending_ndcg * math.sqrt(max(ratio, 1))
