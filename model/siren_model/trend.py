"""What is liked lately. Age is measured from the newest rating, never from the clock."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from siren_model.arrays import Floats
from siren_model.ratings import Ratings

DAY = 86_400.0


@dataclass(frozen=True)
class Trend:
    half_life: float = 7 * DAY  # seconds
    weight: float = 0.0  # 0 ranks by all likes, 1 by recent likes alone

    @classmethod
    def untuned(cls, dated_share: float) -> Self:
        """For use before any validation. A few dated ratings among many are not a trend."""
        return cls(weight=0.9 if dated_share > 0.5 else 0.0)

    def scores(self, likes: Floats, recent_likes: Floats) -> Floats:
        """[items], from each item's likes and its Σ 2^(-age / half_life) over dated likes."""
        share = likes / max(likes.sum(), 1.0)
        recent_share = recent_likes / max(recent_likes.sum(), 1.0)
        blended: Floats = (1 - self.weight) * share + self.weight * recent_share
        return blended

    def of(self, ratings: Ratings) -> Floats:
        """[items]: the scores of these ratings."""
        items, times = ratings.items[ratings.liked], ratings.times[ratings.liked]
        newest = np.fmax.reduce(ratings.times, initial=-np.inf)
        decayed = np.nan_to_num(np.exp2((times - newest) / self.half_life))
        size = len(ratings.item_ids)
        likes = np.bincount(items, minlength=size).astype(np.float64)
        return self.scores(likes, np.bincount(items, decayed, size).astype(np.float64))
