"""The rating scale, and the threshold w_o that signs the graph."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from siren_model.errors import InputError

# (low, high): the like threshold. The first that holds the ratings is taken.
USUAL_SCALES: dict[tuple[float, float], float] = {
    (0, 1): 0.5,
    (-1, 1): 0.0,
    (1, 5): 3.5,
    (0.5, 5): 3.5,
    (0, 5): 3.5,
    (1, 10): 6.5,
    (0, 10): 6.5,
    (-5, 5): 0.0,
    (-10, 10): 0.0,
}
STRAY_SHARE = 0.01  # one mistyped 6 must not turn five stars into ten
ENOUGH = 20  # fewer ratings say little about their scale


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
    """The usual scale that fits `counts` (rating: how often), completing what the user gave.

    A few stray ratings may lie outside it. Raises InputError where the ratings could mean several
    things and neither `bounds` nor `like_above` is given.
    """
    low, high = bounds or _usual_bounds(counts, like_above) or _own_bounds(counts, like_above)
    if like_above is not None:
        return Scale(float(low), float(high), float(like_above))
    # Signed scales split at their middle, others where 3.5 lies between 1 and 5.
    split = low + (high - low) * (0.5 if low < 0 else 0.625)
    scale = Scale(float(low), float(high), USUAL_SCALES.get((low, high), split))
    if bounds is None:
        _refuse_ambiguous(counts, scale)
    return scale


def likelier_scale(counts: Mapping[float, int], scale: Scale) -> Scale | None:
    """The scale that ratings within `scale` clearly mean instead, such as thumbs among stars."""
    bounds = _usual_bounds(counts, None)
    enough = 4 if set(counts) == {0, 1} else ENOUGH
    if bounds is None or bounds[1] == scale.high or sum(counts.values()) < enough:
        return None
    other = infer_scale(counts, bounds)
    signs = {rating > scale.like_above for rating in counts}
    other_signs = {rating > other.like_above for rating in counts}
    return other if len(signs) == 1 and signs != other_signs else None


def _usual_bounds(
    counts: Mapping[float, int], like_above: float | None
) -> tuple[float, float] | None:
    def outside(bounds: tuple[float, float]) -> int:
        return sum(n for rating, n in counts.items() if not bounds[0] <= rating <= bounds[1])

    usual = [b for b in USUAL_SCALES if like_above is None or b[0] <= like_above < b[1]]
    if any(rating % 1 for rating in counts):
        usual = [b for b in usual if b != (1, 5)]  # half stars start at a half
    strays = STRAY_SHARE * sum(counts.values())
    first = next((b for b in usual if outside(b) <= strays), None)
    if first is None:
        return None
    # Rare zeros are ratings, not strays: they lower the bottom of the scale and change no sign.
    kin = [b for b in usual if b[1] == first[1] and first[0] - b[0] <= 1]
    return min(kin, key=outside)


def _own_bounds(counts: Mapping[float, int], like_above: float | None) -> tuple[float, float]:
    if like_above is None:
        raise InputError(
            f"ratings from {min(counts):g} to {max(counts):g} fit no usual scale. "
            "Give it with --scale MIN:MAX (or SIREN_SCALE)"
        )
    low, high = min([like_above, *counts]), max([like_above, *counts])
    return low, high if high > like_above else like_above + 1


def _refuse_ambiguous(counts: Mapping[float, int], scale: Scale) -> None:
    total = sum(counts.values())
    if total < ENOUGH or scale.high == 1:
        return
    seen = sorted(rating for rating in counts if scale.low <= rating <= scale.high)
    lowest, highest = seen[0], seen[-1]
    near_zero = sum(n for rating, n in counts.items() if 0 < rating <= 1)
    mass_of_zeros = lowest == 0 and counts[0] > max(2 * near_zero, total / 10, ENOUGH / 2)
    lone_negative = lowest == -1 and highest > 2
    if len(seen) > 2 and (mass_of_zeros or lone_negative):
        raise InputError(
            f"{counts[lowest] / total:.0%} of the ratings are {lowest:g}. If that means "
            f"'not rated', import with --unrated {lowest:g}. If it is the lowest rating, give "
            f"--scale {lowest:g}:{scale.high:g} (or SIREN_SCALE)"
        )
    if len(seen) > 1 and total >= 5 * ENOUGH and highest <= scale.like_above:
        raise InputError(
            f"ratings from {lowest:g} to {highest:g} hold no like on the usual scale ({scale}). "
            "Give the scale with --scale MIN:MAX (or SIREN_SCALE)"
        )
