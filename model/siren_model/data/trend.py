"""What is liked lately. Age is measured from the newest rating, never from the clock."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from siren_model.arrays import Floats
from siren_model.data.interactions import Interactions
from siren_model.data.popularity import ALL_TIME, DAY, HALF_LIVES, Popularity

HORIZON = 60  # half-lives, after which a like is lost in rounding


@dataclass(frozen=True)
class Trend:
    half_life: float = 7 * DAY  # seconds
    weight: float = 0.0  # 0 ranks by all likes, 1 by recent likes alone

    @classmethod
    def untuned(cls, dated_share: float) -> Self:
        """For use before any validation. A few dated ratings among many are not a trend."""
        return cls(weight=0.9 if dated_share > 0.5 else 0.0)

    def of_popularity(self, popularity: Popularity) -> Floats:
        """[positions]: the trending scores, by the counts with the nearest half-life."""
        nearest = np.abs(np.log(HALF_LIVES / self.half_life)).argmin()
        return self.scores(popularity.counts[ALL_TIME].clip(0), popularity.counts[nearest].clip(0))

    def scores(self, likes: Floats, recent_likes: Floats) -> Floats:
        """[items], from each item's likes and its Σ 2^(-age / half_life) over dated likes."""
        share = likes / max(likes.sum(), 1.0)
        # One like is not counted, so that in a quiet spell one user cannot set the trend.
        recent_share = (recent_likes - 1).clip(0) / max(recent_likes.sum(), 1.0)
        blended = (1 - self.weight) * share + self.weight * recent_share
        scores: Floats = blended / (blended.sum() or 1.0)
        return scores

    def of(self, ratings: Interactions) -> Floats:
        """[items]: the scores of these ratings."""
        likes = np.bincount(ratings.items[ratings.liked], minlength=len(ratings.item_ids))
        return self.scores(likes.astype(np.float64), self.recent_likes(ratings))

    def recent_likes(self, ratings: Interactions) -> Floats:
        """[items]: Σ 2^(-age / half_life) over dated likes."""
        newest = np.fmax.reduce(ratings.times, initial=-np.inf)
        rows = ratings.liked & (ratings.times > newest - HORIZON * self.half_life)
        decayed = np.exp2((ratings.times[rows] - newest) / self.half_life)
        return np.bincount(ratings.items[rows], decayed, len(ratings.item_ids)).astype(np.float64)
