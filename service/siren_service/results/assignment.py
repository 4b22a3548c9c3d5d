"""Which arm of an experiment a user is in. It is computed, so every worker agrees for ever."""

from bisect import bisect_right
from collections.abc import Container, Iterable
from itertools import accumulate
from typing import Literal, NamedTuple

from xxhash import xxh3_64_intdigest

from siren_service.store.experiments import Arm, Experiment


class Assignment(NamedTuple):
    """How to make a user's list. Each of the last three is None where it changes nothing."""

    number: int
    experiment: str
    arm: int
    name: str | None  # None for an adopted arm, which is served to everybody and not counted
    source: Literal["personal", "trending"] | None
    placement: str | None
    arm_model: str | None


class _Split:
    def __init__(self, experiment: Experiment) -> None:
        self.model_names = experiment.model_names
        self.swaps_placements = any(arm["placement"] for arm in experiment.arms)
        # Another seed for each experiment keeps its arms independent of earlier ones'.
        self._seed = xxh3_64_intdigest(f"{experiment.number}/{experiment.name}".encode())
        shares = accumulate(arm["share"] for arm in experiment.arms[:-1])
        self._bounds = [int(share * 2**64) for share in shares]
        self._arms = [_assignment(experiment, *each) for each in enumerate(experiment.arms)]

    def arm_of(self, user_id: str) -> Assignment:
        point = xxh3_64_intdigest(user_id.encode(), self._seed)
        return self._arms[bisect_right(self._bounds, point)]


class Assigner:
    def __init__(self, experiments: Iterable[Experiment] = ()) -> None:
        """From the experiments that shape lists. Those that are running never overlap."""
        self._running: dict[str | None, _Split] = {}
        self._adopted: Assignment | None = None
        for each in experiments:
            if each.adopted is None:
                self._running[each.placement] = _Split(each)
            for place, arm in enumerate(each.arms):
                if arm["name"] == each.adopted:
                    self._adopted = _assignment(each, place, arm)._replace(
                        name=None, arm_model=None
                    )

    def assign(
        self, user_id: str, placement: str | None, loaded: Container[str]
    ) -> Assignment | None:
        """`loaded` names the arms' own models that this process can serve."""
        arm, adopted = self._running_arm(user_id, placement, loaded), self._adopted
        # A placement may hold a filter that must stay, so only lists without one are given another.
        if adopted is None or (placement and adopted.placement):
            return arm
        if arm is None:
            return adopted
        return arm._replace(
            source=arm.source or adopted.source, placement=arm.placement or adopted.placement
        )

    def _running_arm(
        self, user_id: str, placement: str | None, loaded: Container[str]
    ) -> Assignment | None:
        split = self._running.get(placement or None)
        if split is None:
            split = self._running.get(None)
            if split is None or split.swaps_placements:
                return None
        # All arms start together, or the earliest users would all be in the arms that were ready.
        if not user_id or not all(name in loaded for name in split.model_names):
            return None
        return split.arm_of(user_id)


def _assignment(experiment: Experiment, place: int, arm: Arm) -> Assignment:
    changes = (arm["source"], arm["placement"], experiment.model_name(arm))
    return Assignment(experiment.number, experiment.name, place, arm["name"], *changes)
