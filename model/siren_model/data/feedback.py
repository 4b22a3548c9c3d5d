"""What ratings and events mean: one signed, weighted, timed edge for each user and item.

Training, serving and evaluation all call `feedback`. Nothing else compares a rating with the
like threshold.
"""

from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data.kinds import RATING, Kinds, Level
from siren_model.data.scale import Scale

LOWEST_LIKE, HIGHEST_LIKE = 0.7, 1.15  # the strength just above the threshold, and at the top
EVENT_STRENGTHS = {Level.WEAKLY_NEGATIVE: 0.25, Level.NEITHER: 0.0}  # others have 1
SKIP_AVERSION = 0.5


class Feedback(NamedTuple):
    """Columns of [edges], in the order of the rows that they were made from."""

    rows: Ints  # the rating or event that decides the edge
    kinds: Ints  # of that row
    liked: Mask
    aversions: Floats  # above 0 for a dislike, up to 1. An edge with neither sign shows interest
    strengths: Floats  # about 1, before the learnt weight of the kind; 0 says nothing of taste
    times: Floats  # of the newest row with the edge's sign; NaN where undated
    blocks: Mask  # the item is never listed for the user


def feedback(
    pairs: Ints, kinds: Ints, values: Floats, times: Floats, scale: Scale, vocabulary: Kinds
) -> Feedback:
    """From rows in ascending order of `pairs`, a number that stands for a user and an item.

    A rating decides its edge, and blocks the item. Without one, a dislike or a return does both,
    until a later like or purchase. Otherwise the strongest event decides, and a skip counts
    against views if it is newer. A hide blocks the item and leaves the edge as it is.
    """
    is_rating = kinds == RATING
    liked = values > scale.like_above
    # 1 at the bottom of the scale, and 0 from its middle up.
    middle = (scale.low + scale.high) / 2
    aversions = ((middle - values) / (middle - scale.low)).clip(0, 1) * ~liked
    height = ((values - scale.like_above) / (scale.high - scale.like_above)).clip(0, 1)
    strengths = np.where(liked, LOWEST_LIKE + (HIGHEST_LIKE - LOWEST_LIKE) * height, 1.0)
    if is_rating.all():
        rows = np.arange(len(pairs))
        return Feedback(rows, kinds, liked, aversions, strengths, times, is_rating)

    meanings = _meanings(vocabulary)
    levels = vocabulary.levels[kinds]
    liked = np.where(is_rating, liked, levels > 0)
    aversions = np.where(is_rating, aversions, meanings.aversions[kinds])
    strengths = np.where(is_rating, strengths, meanings.strengths[kinds])

    is_first = np.diff(pairs, prepend=pairs[0] - 1) != 0
    starts, edge_of = np.flatnonzero(is_first), is_first.cumsum() - 1
    moments = np.nan_to_num(times, nan=-np.inf)

    def newest(among: Mask) -> Floats:
        """[edges]: the time of the newest such row."""
        found: Floats = np.maximum.reduceat(np.where(among, moments, -np.inf), starts)
        return found

    is_disliked = (levels == Level.NEGATIVE) & (
        newest(meanings.forgives[kinds])[edge_of] <= moments
    )
    is_skipped = (levels == Level.WEAKLY_NEGATIVE) & (newest(liked)[edge_of] <= moments)
    precedence = np.select([is_rating, is_disliked, is_skipped], [9, 8, 3], 2 * levels)
    decides = precedence == np.maximum.reduceat(precedence, starts)[edge_of]
    rows = np.maximum.reduceat(np.where(decides, np.arange(len(pairs)), 0), starts)
    edge_times = newest(decides | (liked & liked[rows][edge_of]))
    return Feedback(
        rows,
        kinds[rows],
        liked[rows],
        aversions[rows],
        strengths[rows],
        np.where(np.isfinite(edge_times), edge_times, np.nan),
        np.logical_or.reduceat(is_rating | is_disliked | meanings.hides[kinds], starts),
    )


def of_ratings(values: Floats, scale: Scale) -> Feedback:
    """What each of these ratings would mean on its own."""
    kinds = np.full(len(values), RATING, np.int8)
    return feedback(np.arange(len(values)), kinds, values, values * np.nan, scale, Kinds())


def sentiment(rating: float, scale: Scale) -> Literal["like", "neutral", "dislike"]:
    edge = of_ratings(np.array([rating], np.float64), scale)
    if edge.liked[0]:
        return "like"
    return "dislike" if edge.aversions[0] else "neutral"


class _Meanings(NamedTuple):
    """By code of kind."""

    aversions: Floats
    strengths: Floats
    forgives: Mask  # it ends an earlier dislike or return
    hides: Mask


@cache
def _meanings(vocabulary: Kinds) -> _Meanings:
    levels, bases = vocabulary.levels, np.array(vocabulary.bases)
    return _Meanings(
        np.select([levels == Level.NEGATIVE, levels == Level.WEAKLY_NEGATIVE], [1, SKIP_AVERSION]),
        np.array([EVENT_STRENGTHS.get(level, 1.0) for level in levels.tolist()]),
        np.isin(bases, ("like", "purchase")),
        bases == "hide",
    )
