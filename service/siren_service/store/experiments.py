"""Experiments, and the users who have taken part in them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Double,
    Executable,
    Integer,
    Select,
    Text,
    cast,
    delete,
    func,
    insert,
    literal,
    select,
    update,
)

from siren_service.errors import NotFound
from siren_service.store.schema.results import experiment_members, experiments
from siren_service.store.sql import given, rows, upsert

Metric = Literal["conversion", "events", "value"]

_members = experiment_members.c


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
    def shares(self) -> list[float]:
        return [arm["share"] for arm in self.arms]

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


def open_at(connection: Connection, time: int) -> list[Experiment]:
    """Those that had not been stopped by then."""
    return find_experiments(connection, func.coalesce(experiments.c.stopped_at, time) >= time)


def placements_in_use(connection: Connection) -> dict[str, str]:
    """For each placement that an experiment needs, that experiment's name."""
    used: dict[str, str] = {}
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
    seen = given(experiment=BigInteger, user_id=Text, arm=Integer, at=BigInteger)
    at = seen.c.at
    # A worker may write after a stop, or after another worker that saw the user later.
    joined = select(seen, literal(0), literal(0)).where(
        experiments.c.number == seen.c.experiment,
        at <= func.coalesce(experiments.c.stopped_at, at),
        at < func.coalesce(_joined_at(seen.c.experiment, seen.c.user_id), at + 1),
    )
    new = upsert(connection, experiment_members).from_select(list(_members), joined)
    earlier = {"joined_at": new.excluded.joined_at}
    connection.execute(
        new.on_conflict_do_update(index_elements=experiment_members.primary_key, set_=earlier),
        rows((*key, *arm_and_time) for key, arm_and_time in first.items()),
    )


def count_goals(
    connection: Connection, number: int, goals: Sequence[tuple[str, int, float]]
) -> None:
    """Each goal is a user, a time and a value. It counts if the user had joined by then."""
    if not goals:
        return
    goal, unused = given(user_id=Text, at=BigInteger, value=Double).c, literal(0)
    sums = (
        select(literal(number), goal.user_id, unused, unused, func.count(), func.sum(goal.value))
        .where(goal.at >= _joined_at(number, goal.user_id))
        .group_by(goal.user_id)
    )
    connection.execute(_add_to_members(connection, sums), rows(goals))


def merge_members(connection: Connection, from_id: str, into_id: str) -> None:
    """An account that takes part keeps its arm. One that does not takes the visitor's."""
    visitor = (_members.user_id == from_id, _members.experiment.in_(select(experiments.c.number)))
    kept = (_members.arm, _members.joined_at, _members.events, _members.value)
    renamed = select(_members.experiment, literal(into_id), *kept).where(*visitor)
    connection.execute(_add_to_members(connection, renamed))
    connection.execute(delete(experiment_members).where(*visitor))


def read_arm_totals(connection: Connection, experiment: Experiment) -> list[ArmTotals]:
    events, value = cast(_members.events, Double), _members.value
    sums = map(func.sum, (events, events * events, value, value * value))
    query = select(_members.arm, func.count(), func.count().filter(_members.events > 0), *sums)
    query = query.where(_members.experiment == experiment.number).group_by(_members.arm)
    found = {arm: ArmTotals(*totals) for arm, *totals in connection.execute(query)}
    return [found.get(arm, ArmTotals()) for arm in range(len(experiment.arms))]


def _joined_at(number: object, user_id: object) -> ColumnElement[int]:
    member = experiment_members.alias().c
    found = select(member.joined_at).where(member.experiment == number, member.user_id == user_id)
    return found.scalar_subquery()


def _add_to_members(connection: Connection, members: Select[*tuple[Any, ...]]) -> Executable:
    """A member who is there already only gains the events and the value."""
    new = upsert(connection, experiment_members).from_select(list(_members), members)
    sums = {name: _members[name] + new.excluded[name] for name in ("events", "value")}
    return new.on_conflict_do_update(index_elements=experiment_members.primary_key, set_=sums)
