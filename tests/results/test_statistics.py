import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from siren_service.results.statistics import MISMATCH_FROM, Sample, critical_value, judge, lift
from siren_service.store.experiments import ArmTotals
from support.simulated_experiments import converting_days, first_winner, heavy_tailed_days

EVEN = (0.5, 0.5)


def converting(users, converted):
    return ArmTotals(users, converted, converted, converted)


@pytest.mark.parametrize(
    ("shares", "metric"),
    [(EVEN, "conversion"), (EVEN, "events"), ((0.9, 0.1), "value"), ((0.4, 0.3, 0.3), "events")],
)
def test_daily_looks_at_equal_arms_seldom_find_a_winner(shares, metric):
    random = np.random.default_rng(0)
    found = [
        first_winner(heavy_tailed_days(random, 4_000, shares), shares, metric) for _ in range(100)
    ]
    assert sum(winner is not None for winner in found) <= 5


def test_a_tenth_more_on_a_rate_of_a_tenth_is_found():
    random = np.random.default_rng(0)
    found = [first_winner(converting_days(random, 40_000, (0.1, 0.11)), EVEN) for _ in range(200)]
    assert found.count(1) >= 160
    assert 0 not in found


def test_the_interval_holds_the_true_lift_on_every_day_at_once():
    random, missed = np.random.default_rng(0), 0
    for _ in range(200):
        days = converting_days(random, 20_000, (0.1, 0.13))
        lifts = [judge(totals, EVEN, "conversion").lifts[1] for totals in days]
        missed += any(not each.low <= 0.3 <= each.high for each in lifts)
    assert missed <= 10
    assert lifts[-1].high - lifts[-1].low < 0.3


def test_the_boundary_is_the_published_one():
    """Waudby-Smith and others give the half-width as s * sqrt(2(nr + 1) / (n² r) * log(...))."""
    n, r = 20_000, (-2 * np.log(0.05) + np.log(1 - 2 * np.log(0.05))) / 5_000
    width = np.sqrt(2 * (n * r + 1) / (n**2 * r) * np.log(np.sqrt(n * r + 1) / 0.05))
    assert critical_value(n, 0.05) == pytest.approx(width * np.sqrt(n))


@pytest.mark.parametrize("users", [10_000, 100])
def test_one_user_who_clicks_all_day_wins_nothing(users):
    plain = converting(10_000, 1_000)
    n = users // 10
    with_robot = ArmTotals(users, n, n + 50_000, n + 50_000**2)
    shares = np.array([10_000, users]) / (10_000 + users)
    for metric in ("conversion", "events"):
        assert judge([plain, with_robot], shares, metric).verdict == "undecided"


@pytest.mark.parametrize(
    "arms",
    [
        [ArmTotals(), ArmTotals()],
        [converting(99, 0), converting(99, 99)],
        [converting(9_000, 0), converting(9_000, 29)],
    ],
)
def test_few_users_or_few_goals_are_too_early(arms):
    judgement = judge(arms, EVEN, "conversion")
    assert (judgement.verdict, judgement.winner) == ("too_early", None)
    assert judgement.lifts == [None, None]


def test_sizes_that_do_not_match_the_shares_withhold_the_winner():
    arms = [converting(10_000, 500), converting(9_400, 2_000)]
    assert judge(arms, EVEN, "conversion")[:2] == ("sample_ratio_mismatch", None)
    assert judge(arms, (0.515, 0.485), "conversion")[:2] == ("winner", 1)


def test_a_winner_beats_every_other_arm_and_may_be_the_control():
    thirds, low, high = [1 / 3] * 3, converting(5_000, 250), converting(5_000, 1_000)
    assert judge([low, high, converting(5_000, 990)], thirds, "conversion").winner is None
    assert judge([high, low, low], thirds, "conversion").winner == 0


def test_a_control_with_nothing_gives_a_lift_without_upper_bound():
    judgement = judge([converting(500, 0), converting(500, 100)], EVEN, "conversion")
    assert judgement.winner == 1
    assert judgement.lifts[1].estimate is judgement.lifts[1].high is None
    assert judge([converting(500, 50)] * 2, EVEN, "value").verdict == "undecided"


samples = st.lists(st.integers(0, 1_000), min_size=2, max_size=30).filter(any)


@given(samples, samples)
def test_swapping_the_arms_inverts_the_interval(first, second):
    a, b = (Sample(len(x), sum(x), sum(v * v for v in x)) for x in (first, second))
    forwards, backwards = lift(a, b), lift(b, a)
    assert forwards.estimate == pytest.approx(np.mean(second) / np.mean(first) - 1)
    assert forwards.low - 1e-9 <= forwards.estimate <= forwards.high + 1e-9
    assert (1 + forwards.low) * (1 + backwards.high) == pytest.approx(1, rel=1e-4)


def test_the_limits_of_a_mismatch_are_those_of_chi_square():
    expected = {arms: chi2.isf(0.001, arms - 1) for arms in range(2, 11)}
    assert pytest.approx(expected, abs=0.01) == MISMATCH_FROM
