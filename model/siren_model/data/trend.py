"""What is liked lately: a mix of each item's share of all likes and of recent likes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from siren_model.arrays import Floats
from siren_model.data.popularity import ALL_TIME, DAY, HALF_LIVES, Popularity


@dataclass(frozen=True)
class Trend:
    half_life: float = 7 * DAY  # seconds
    weight: float = 0.0  # 0 ranks by all likes, 1 by recent likes alone

    @classmethod
    def untuned(cls, dated_share: float) -> Self:
        """For use before any validation. A few dated ratings among many are not a trend."""
        return cls(weight=0.9 if dated_share > 0.5 else 0.0)

    @property
    def row(self) -> int:
        """Of `Popularity.counts`: the one with the nearest half-life."""
        return int(np.abs(np.log(HALF_LIVES / self.half_life)).argmin())

    def of(self, popularity: Popularity) -> Floats:
        """[positions]: the scores, which add up to 1."""
        likes, recent = popularity.counts[ALL_TIME].clip(0), popularity.counts[self.row]
        share = likes / max(float(likes.sum()), 1.0)
        # One like is not counted, so that in a quiet spell one user cannot set the trend.
        recent_share = (recent - 1).clip(0) / max(float(recent.sum()), 1.0)
        blended = (1 - self.weight) * share + self.weight * recent_share
        scores: Floats = blended / (blended.sum() or 1.0)
        return scores
