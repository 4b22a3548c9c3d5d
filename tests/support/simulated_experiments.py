"""Experiments on made-up users whose true rates are known, judged as the service judges them."""

import numpy as np

from siren_service.results.statistics import judge
from siren_service.store.experiments import ArmTotals


def heavy_tailed_days(random, users, shares, days=30):
    """Each day's totals by arm. Activity is Pareto, with no finite variance; prices vary."""
    arms = random.choice(len(shares), users, p=shares)
    activity = (random.pareto(1.5, users) + 1) * 0.005
    first_day = random.integers(days, size=users)
    # Each user's events, with the day and the price of each.
    who = np.repeat(np.arange(users), random.poisson(activity * (days - first_day)))
    when, prices = random.integers(first_day[who], days), random.lognormal(3, 1, len(who))
    active, who = np.unique(who, return_inverse=True)
    for day in range(days):
        past = when <= day
        events = np.bincount(who[past], minlength=len(active))
        value = np.bincount(who[past], prices[past], len(active))
        sums = (events > 0, events, events**2, value, value**2)
        joined = np.bincount(arms[first_day <= day], minlength=len(shares))
        columns = [np.bincount(arms[active], each, len(shares)) for each in sums]
        yield list(map(ArmTotals._make, zip(joined.tolist(), *columns, strict=True)))


def converting_days(random, users, rates, days=30):
    """The same for `users` an arm, who arrive evenly and convert at each arm's rate."""
    joined = np.diff(np.linspace(0, users, days + 1).astype(int))
    converted = random.binomial(joined[:, None], rates).cumsum(axis=0)
    for count, by_arm in zip(joined.cumsum().tolist(), converted.tolist(), strict=True):
        yield [ArmTotals(count, each, each, each) for each in by_arm]


def first_winner(days, shares, metric="conversion"):
    """Of someone who looks every day, and stops at the first winner."""
    winners = (judge(totals, shares, metric).winner for totals in days)
    return next((winner for winner in winners if winner is not None), None)
