"""Results and experiments."""

from collections.abc import Iterable
from datetime import date

from siren_client.reports import Arm, Experiment, Metric, Results
from siren_client.transport import Call, operation


class ResultOperations:
    """Those that change an experiment need the admin key."""

    @operation
    def results(
        self,
        *,
        placement: str | None = None,
        model: str | None = None,
        first_day: date | str | None = None,
        last_day: date | str | None = None,
    ) -> Call[Results]:
        query = {"placement": placement, "model": model, "from": first_day, "to": last_day}
        return Call("GET", ("results",), query=query)

    @operation
    def mark_not_shown(self, list_id: str) -> Call[None]:
        return Call("POST", ("lists", list_id, "not-shown"))

    @operation
    def start_experiment(
        self,
        name: str,
        goal: str,
        arms: Iterable[Arm],
        *,
        placement: str | None = None,
        metric: Metric = "conversion",
    ) -> Call[Experiment]:
        """The first arm is the control."""
        body = {"goal": goal, "arms": list(arms), "placement": placement, "metric": metric}
        return Call("PUT", ("experiments", name), body)

    @operation
    def get_experiment(self, name: str) -> Call[Experiment]:
        return Call("GET", ("experiments", name))

    @operation
    def list_experiments(self) -> Call[list[Experiment]]:
        return Call("GET", ("experiments",), member="experiments")

    @operation
    def stop_experiment(self, name: str) -> Call[Experiment]:
        return Call("POST", ("experiments", name, "stop"))

    @operation
    def adopt_arm(self, name: str, arm: str | None = None) -> Call[Experiment]:
        """Stop the experiment, and give everybody this arm, or else the winner."""
        return Call("POST", ("experiments", name, "adopt"), {"arm": arm})

    @operation
    def delete_experiment(self, name: str) -> Call[None]:
        return Call("DELETE", ("experiments", name))
