"""Which held-out rows count as hits, and which as dislikes."""

import numpy as np

from siren_model.arrays import Ints, Mask
from siren_model.data.feedback import of_ratings
from siren_model.data.interactions import Interactions
from siren_model.data.kinds import RATING, Level
from siren_model.errors import InputError

CLEAR_AVERSION = 0.25  # above it: one and two stars of five, or a thumb down


def goal_rows(data: Interactions, goal: str | None) -> Mask:
    """[rows]: the events of that kind, or the liked ratings for "rating".

    By default, the strongest present. A liked rating is as strong as the event `like`.
    """
    if goal is None:
        levels = levels_of(data) * data.liked
        strongest: Mask = data.liked & (levels == levels.max(initial=0))
        return strongest
    code = RATING if goal == "rating" else data.vocabulary.code(goal)
    if code != RATING and data.vocabulary.levels[code] <= 0:
        raise InputError(f"the goal must be a positive kind of event, and {goal!r} is not")
    chosen: Mask = data.liked & (data.kinds == code)
    return chosen


def levels_of(data: Interactions) -> Ints:
    return np.where(data.kinds == RATING, Level.POSITIVE, data.vocabulary.levels[data.kinds])


def disliked_rows(data: Interactions, below: float | None) -> Mask:
    """[rows]: dislikes, returns, and ratings that are clearly low, or are under `below`."""
    if below is None:
        is_low = of_ratings(data.values, data.scale).aversions > CLEAR_AVERSION + 1e-9
    else:
        is_low = data.values < below
    return np.where(data.kinds == RATING, is_low, levels_of(data) == Level.NEGATIVE)


def among(data: Interactions, rows: Mask, users: Ints, lists: Ints) -> Mask:
    """[users, K]: whether each user and listed item has one of those rows. Item -1 has none."""
    size = len(data.item_ids)
    pairs = data.users[rows].astype(np.int64) * size + data.items[rows]
    return np.isin(users.astype(np.int64)[:, None] * size + lists, pairs) & (lists >= 0)
