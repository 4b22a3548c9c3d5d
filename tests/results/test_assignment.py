from collections import Counter

import pytest

from siren_service.results.assignment import Assigner
from siren_service.results.plans import Plan
from siren_service.store.experiments import Experiment

USERS = [str(n) for n in range(20_000)]


def experiment(*arms, number=1, placement=None, adopted=None):
    plan = Plan(goal="click", arms=[{"name": "a"}, *(arms or [{"name": "b"}])])
    stopped_at = 2 if adopted else None
    fields = (placement, plan.stored_arms(), 1, stopped_at, adopted, True)
    return Experiment(number, "test", "click", "conversion", *fields)


def arms_of(one, users=USERS):
    assigner = Assigner([one])
    return [assigner.assign(user, None, ()).name for user in users]


def test_users_are_split_by_the_shares():
    sizes = Counter(arms_of(experiment({"name": "b", "share": 0.1}, {"name": "c"})))
    assert [sizes[name] / len(USERS) for name in "abc"] == pytest.approx(
        [0.45, 0.1, 0.45], abs=0.01
    )


def test_arms_stay_the_same_from_one_release_to_the_next():
    """A change would move users between the arms of running experiments."""
    assert "".join(arms_of(experiment(), USERS[:24])) == "bbbabbabbbbabbbaabbbabbb"


def test_an_experiment_does_not_inherit_the_split_of_the_one_before():
    pairs = Counter(zip(arms_of(experiment()), arms_of(experiment(number=2)), strict=True))
    assert [count / len(USERS) for count in pairs.values()] == pytest.approx([0.25] * 4, 0.06)


def test_which_lists_an_experiment_covers():
    def covered(one):
        assigner = Assigner([one])
        assert assigner.assign("", one.placement, ()) is None
        return [name for name in (None, "home", "kids") if assigner.assign("7", name, ())]

    swap = {"name": "b", "placement": "other"}
    assert covered(experiment()) == [None, "home", "kids"]
    assert covered(experiment(swap, placement="home")) == ["home"]
    assert covered(experiment(swap)) == [None]  # or the children's row would lose its filter


def test_no_arm_starts_before_every_own_model_is_loaded():
    assigner = Assigner([experiment({"name": "b", "recipe": "paper"})])
    assert not any(assigner.assign(user, None, ()) for user in USERS[:20])
    models = {assigner.assign(user, None, {"test/b"}).arm_model for user in USERS[:20]}
    assert models == {None, "test/b"}


def test_an_adopted_arm_is_what_a_later_control_gets():
    adopted = experiment({"name": "b", "source": "trending"}, adopted="b")
    everybody = Assigner([adopted]).assign("7", "home", ())
    assert (everybody.name, everybody.source) == (None, "trending")
    assigner = Assigner([adopted, experiment({"name": "b", "source": "personal"}, number=2)])
    given = {assigner.assign(user, None, ())[3:5] for user in USERS[:20]}
    assert given == {("a", "trending"), ("b", "personal")}
