"""The rating scale, and the threshold w_o that signs the graph."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from siren_model.errors import InputError


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    like_above: float

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (self.low, self.high, self.like_above))):
            raise InputError("the scale and the like threshold must be finite numbers")
        if not self.low <= self.like_above < self.high:
            raise InputError(
                f"the like threshold {self.like_above:g} must be at least {self.low:g} "
                f"and below {self.high:g}, the ends of the scale"
            )

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}, a like above {self.like_above:g}"


def infer_scale(
    counts: Mapping[float, int],
    bounds: tuple[float, float] | None = None,
    like_above: float | None = None,
) -> Scale:
    """The usual scale that fits `counts` (rating: how often), completing what the user gave."""
    low, high = bounds or (min(0.0, *counts), max(counts))
    return Scale(low, high, low + 0.625 * (high - low) if like_above is None else like_above)
