"""Experiments, and the users who have taken part in them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from siren_service.errors import NotFound
from siren_service.store.schema.results import experiment_members, experiments
from siren_service.store.sql import execute, execute_with_rows

Metric = Literal["conversion", "events", "value"]


class Arm(TypedDict):
    name: str
    share: float
    source: Literal["personal", "trending"] | None
    placement: str | None
    recipe: str | None
    options: list[str]


class Experiment(NamedTuple):
    number: int
    name: str
    goal: str
    metric: Metric
    placement: str | None
    arms: list[Arm]  # the first is the control
    started_at: int
    stopped_at: int | None
    adopted: str | None
    shapes_lists: bool  # it is running, or its adopted arm has no placement to be saved in

    def model_name(self, arm: Arm) -> str | None:
        """The name under which the arm's own model is trained, if it has one."""
        return f"{self.name}/{arm['name']}" if arm["recipe"] or arm["options"] else None

    @property
    def model_names(self) -> list[str]:
        return [name for arm in self.arms if (name := self.model_name(arm))]


class ArmTotals(NamedTuple):
    """Sums over an arm's users."""

    users: int = 0
    converted: int = 0
    events: float = 0
    squared_events: float = 0
    value: float = 0
    squared_value: float = 0


def find_experiments(connection: Connection, *conditions: ColumnElement[bool]) -> list[Experiment]:
    """The newest first."""
    query = select(experiments).where(*conditions).order_by(experiments.c.number.desc())
    return list(map(Experiment._make, connection.execute(query)))


def get_experiment(connection: Connection, name: str) -> Experiment:
    for experiment in find_experiments(connection, experiments.c.name == name):
        return experiment
    raise NotFound(f"there is no experiment {name!r}")


def shaping_lists(connection: Connection) -> list[Experiment]:
    return find_experiments(connection, experiments.c.shapes_lists.is_(True))


def placements_in_use(connection: Connection) -> dict[str, str]:
    """For each placement that an experiment needs, that experiment's name."""
    used = {}
    for each in shaping_lists(connection):
        arms = [arm for arm in each.arms if each.adopted in (None, arm["name"])]
        names = (each.placement, *(arm["placement"] for arm in arms))
        used |= {name: each.name for name in names if name}
    return used


def add_experiment(connection: Connection, **fields: Any) -> None:
    connection.execute(insert(experiments).values(fields))


def update_experiment(connection: Connection, number: int, **fields: Any) -> None:
    connection.execute(update(experiments).where(experiments.c.number == number).values(fields))


def delete_experiment(connection: Connection, number: int) -> None:
    connection.execute(delete(experiment_members).where(experiment_members.c.experiment == number))
    connection.execute(delete(experiments).where(experiments.c.number == number))


def add_members(connection: Connection, first: Mapping[tuple[int, str], tuple[int, int]]) -> None:
    """`first` maps an experiment and a user to their arm and the time of their first list."""
    if not first:
        return
    names = ("number bigint", "who text", "arm integer", "at bigint")
    rows = [(*key, *joined) for key, joined in first.items()]
    execute_with_rows(
        connection,
        # A worker may write after another that saw the user later, or after a stop.
        """INSERT INTO experiment_members (experiment, user_id, arm, joined_at, events, value)
           SELECT given.number, who, arm, at, 0, 0
           FROM {given} CROSS JOIN experiments
           WHERE experiments.number = given.number AND at <= coalesce(stopped_at, at)
             AND at < coalesce((SELECT joined_at FROM experiment_members
                                WHERE experiment = given.number AND user_id = who), at + 1)
           ON CONFLICT (experiment, user_id) DO UPDATE SET joined_at = excluded.joined_at""",
        dict(zip(names, zip(*rows, strict=True), strict=True)),
    )


def count_goals(
    connection: Connection, number: int, goals: Sequence[tuple[str, int, float]]
) -> None:
    """Each goal is a user, a time and a value. It counts if the user had joined by then."""
    if not goals:
        return
    names = ("who text", "at bigint", "money float8")
    execute_with_rows(
        connection,
        """INSERT INTO experiment_members (experiment, user_id, arm, joined_at, events, value)
           SELECT :number, who, 0, 0, count(*), sum(money) FROM {given}
           WHERE at >= (SELECT joined_at FROM experiment_members
                        WHERE experiment = :number AND user_id = who)
           GROUP BY who
           ON CONFLICT (experiment, user_id) DO UPDATE
           SET events = experiment_members.events + excluded.events,
               value = experiment_members.value + excluded.value""",
        dict(zip(names, zip(*goals, strict=True), strict=True)),
        number=number,
    )


def merge_members(connection: Connection, from_id: str, into_id: str) -> None:
    """An account that takes part keeps its arm. One that does not takes the visitor's."""
    visitor = "user_id = :visitor AND experiment IN (SELECT number FROM experiments)"
    execute(
        connection,
        f"""INSERT INTO experiment_members (experiment, user_id, arm, joined_at, events, value)
            SELECT experiment, :account, arm, joined_at, events, value
            FROM experiment_members WHERE {visitor}
            ON CONFLICT (experiment, user_id) DO UPDATE
            SET events = experiment_members.events + excluded.events,
                value = experiment_members.value + excluded.value""",
        visitor=from_id,
        account=into_id,
    )
    execute(connection, f"DELETE FROM experiment_members WHERE {visitor}", visitor=from_id)


def read_arm_totals(connection: Connection, experiment: Experiment) -> list[ArmTotals]:
    rows = execute(
        connection,
        """SELECT arm, count(*), count(*) FILTER (WHERE events > 0), sum(events),
                  sum(CAST(events AS float8) * events), sum(value), sum(value * value)
           FROM experiment_members WHERE experiment = :number GROUP BY arm""",
        number=experiment.number,
    )
    found = {arm: ArmTotals(n, converted, *map(float, sums)) for arm, n, converted, *sums in rows}
    return [found.get(arm, ArmTotals()) for arm in range(len(experiment.arms))]
