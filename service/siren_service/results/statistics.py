"""Comparing an experiment's arms, with the user as the unit, however often someone looks.

An ordinary 95% interval that is checked every day for a month finds a false winner about one time
in four. The intervals here are an asymptotic confidence sequence (Waudby-Smith and others, "Time-
uniform central limit theory and asymptotic confidence sequences"): they hold at all times at once.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from siren_service.store.experiments import ArmTotals, Metric

ALPHA = 0.05
TIGHTEST_AT = 5_000  # users in two arms, around which the sequence is nearest a fixed interval
FEWEST_USERS = 100  # in each arm, and
FEWEST_CONVERTED = 30  # in all, before the normal approximation is trusted
# Chi-square at p = 0.001, by the number of arms. Importing SciPy for it would stall a worker.
MISMATCH_FROM = dict(enumerate((10.83, 13.82, 16.27, 18.47, 20.52, 22.46, 24.32, 26.12, 27.88), 2))

Verdict = Literal["too_early", "undecided", "winner", "sample_ratio_mismatch"]


class Sample(NamedTuple):
    """One number for each user: how many there are, their sum, and the sum of their squares."""

    users: int
    total: float
    squares: float

    @property
    def variance(self) -> float:
        return max(self.squares - self.total**2 / self.users, 0) / (self.users - 1)


class Lift(NamedTuple):
    """0.1 is a rate a tenth above the other arm's. None is without bound."""

    estimate: float | None
    low: float
    high: float | None


class Judgement(NamedTuple):
    verdict: Verdict
    winner: int | None
    rates: list[float | None]
    lifts: list[Lift | None]  # over the first arm


def judge(arms: Sequence[ArmTotals], shares: Sequence[float], metric: Metric) -> Judgement:
    """An arm wins when it is better than every other."""
    samples = [_sample(arm, metric) for arm in arms]
    rates = [each.total / each.users if each.users else None for each in samples]
    no_lifts: list[Lift | None] = [None] * len(arms)
    if shares_mismatch([arm.users for arm in arms], shares):
        return Judgement("sample_ratio_mismatch", None, rates, no_lifts)
    if (
        min(arm.users for arm in arms) < FEWEST_USERS
        or sum(arm.converted for arm in arms) < FEWEST_CONVERTED
    ):
        return Judgement("too_early", None, rates, no_lifts)
    alpha = ALPHA / (len(arms) - 1)  # Bonferroni's correction
    lifts = [None, *(lift(samples[0], each, alpha) for each in samples[1:])]
    best = max(range(len(arms)), key=lambda arm: rates[arm] or 0)
    rivals = (each for arm, each in enumerate(samples) if arm != best)
    if all(lift(rival, samples[best], alpha).low > 0 for rival in rivals):
        return Judgement("winner", best, rates, lifts)
    return Judgement("undecided", None, rates, lifts)


def lift(control: Sample, other: Sample, alpha: float = ALPHA) -> Lift:
    """Wilson's score interval for the share of the two arms' total that `other` has, as a ratio.

    That treats the total as a number of independent outcomes. A few heavy users make it worth
    fewer, by the ratio of the variance among users to their mean.
    """
    users = control.users + other.users
    control_total, other_total = max(control.total, 0), max(other.total, 0)
    total = control_total + other_total
    # Pooling guards against a small arm that has met no heavy user yet, and the arms' own
    # variances against one that has.
    pooled = Sample(users, control.total + other.total, control.squares + other.squares).variance
    separate = (control.variance * other.users + other.variance * control.users) / users
    if not total:
        return Lift(None, -1.0, None)
    spread = critical_value(users, alpha) ** 2 * max(pooled, separate) * users / total**2
    share = other_total / total
    middle = (share + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)

    def as_lift(share: float) -> float:
        return max(share, 0) / max(1 - share, 1e-12) * control.users / other.users - 1

    low = as_lift(middle - margin)
    if not control_total:
        return Lift(None, low, None)
    return Lift(as_lift(share), low, as_lift(middle + margin))


def critical_value(users: int, alpha: float) -> float:
    """Takes the place of 1.96: Robbins's normal mixture boundary, in standard errors."""
    surprise = -2 * math.log(alpha)
    growth = users * (surprise + math.log(surprise + 1)) / TIGHTEST_AT
    return math.sqrt((1 + 1 / growth) * (math.log(1 + growth) + surprise))


def shares_mismatch(users: Sequence[int], shares: Sequence[float]) -> bool:
    """Whether the arms' sizes are further from their shares than chance explains."""
    expected = [share * sum(users) for share in shares]
    if min(expected) < 5:
        return False
    chi_square = sum((n - e) ** 2 / e for n, e in zip(users, expected, strict=True))
    return chi_square > MISMATCH_FROM[len(users)]


def _sample(arm: ArmTotals, metric: Metric) -> Sample:
    sums = {
        "conversion": (arm.converted, arm.converted),
        "events": (arm.events, arm.squared_events),
        "value": (arm.value, arm.squared_value),
    }
    return Sample(arm.users, *sums[metric])
