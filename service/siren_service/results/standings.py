"""How an experiment stands, as the API and `siren results` give it."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from siren_service.results import statistics
from siren_service.results.statistics import Judgement, Verdict
from siren_service.store import arm_models, experiments, runs
from siren_service.store.daily_totals import simulated_until
from siren_service.store.experiments import ArmTotals, Experiment, Metric
from siren_service.store.sql import MICROSECONDS, to_datetime
from siren_service.store.state import read_state

WEEK = 7 * 86_400 * MICROSECONDS

Status = Literal["preparing", "running", "stopped", "adopted"]


class Lift(BaseModel):
    """Relative to the control: 0.1 is a tenth better. Null is without bound."""

    estimate: float | None
    low: float
    high: float | None


class ArmStanding(BaseModel):
    name: str
    share: float
    source: str | None
    placement: str | None
    recipe: str | None
    options: list[str]
    model: str | None = Field(description="The version of its own model.")
    users: int = Field(description="Those who were given a list under the experiment.")
    converted: int = Field(description="Those of them who reached the goal afterwards.")
    events: int = Field(description="Their goal events, credited to a list or not.")
    value: float
    rate: float | None = Field(description="The metric's total, over the users.")
    lift: Lift | None


class Standing(BaseModel):
    name: str
    goal: str
    metric: Metric
    placement: str | None
    status: Status
    started_at: datetime
    stopped_at: datetime | None
    adopted: str | None
    simulated: bool = Field(description="It includes made-up traffic.")
    confidence: float = Field(description="Of the intervals, however often they are looked at.")
    verdict: Verdict
    winner: str | None
    message: str
    warnings: list[str]
    arms: list[ArmStanding]

    @classmethod
    def read(cls, connection: Connection, name: str) -> Self:
        return cls.of(connection, experiments.get_experiment(connection, name))

    @classmethod
    def of(cls, connection: Connection, experiment: Experiment) -> Self:
        totals = experiments.read_arm_totals(connection, experiment)
        judgement = statistics.judge(totals, experiment.shares, experiment.metric)
        versions = arm_models.arm_versions(connection)
        untrained = [name for name in experiment.model_names if not versions.get(name)]
        status = _status(experiment, is_ready=not untrained)
        arms = [
            ArmStanding(
                **arm,
                model=versions.get(experiment.model_name(arm) or ""),
                users=total.users,
                converted=total.converted,
                events=round(total.events),
                value=round(total.value, 6),
                rate=rate,
                lift=Lift(**lift._asdict()) if lift else None,
            )
            for arm, total, rate, lift in zip(
                experiment.arms, totals, judgement.rates, judgement.lifts, strict=True
            )
        ]
        return cls(
            name=experiment.name,
            goal=experiment.goal,
            metric=experiment.metric,
            placement=experiment.placement,
            status=status,
            started_at=to_datetime(experiment.started_at),
            stopped_at=to_datetime(experiment.stopped_at) if experiment.stopped_at else None,
            adopted=experiment.adopted,
            simulated=experiment.started_at <= simulated_until(connection),
            confidence=1 - statistics.ALPHA,
            verdict=judgement.verdict,
            winner=None if judgement.winner is None else arms[judgement.winner].name,
            message=_message(experiment, status, judgement, totals),
            warnings=_warnings(connection, experiment, judgement, totals),
            arms=arms,
        )


class Standings(BaseModel):
    experiments: list[Standing]

    @classmethod
    def read(cls, connection: Connection) -> Self:
        found = experiments.find_experiments(connection)
        return cls(experiments=[Standing.of(connection, each) for each in found])


def _status(experiment: Experiment, *, is_ready: bool) -> Status:
    if experiment.adopted is not None:
        return "adopted"
    if experiment.stopped_at is not None:
        return "stopped"
    return "running" if is_ready else "preparing"


def _message(
    experiment: Experiment, status: Status, judgement: Judgement, totals: list[ArmTotals]
) -> str:
    is_over = experiment.stopped_at is not None
    if status == "preparing":
        return "It starts once every arm's own model has been trained and has passed the gate."
    if judgement.winner is not None:
        winner = experiment.arms[judgement.winner]["name"]
        return f"Arm {winner} is the winner: its rate is higher than chance would explain."
    if judgement.verdict == "sample_ratio_mismatch":
        return "The arms cannot be compared, because their sizes do not match their shares."
    if judgement.verdict == "too_early":
        return (
            f"It {'was stopped' if is_over else 'is'} too early to tell. That takes "
            f"{statistics.FEWEST_USERS} users in each arm, and {statistics.FEWEST_CONVERTED} "
            f"who reach the goal. The smallest arm has {min(arm.users for arm in totals):,}, and "
            f"{sum(arm.converted for arm in totals):,} have reached it."
        )
    if is_over:
        return "No arm was clearly the best. The true lift may be anywhere in its interval."
    return "It is too early to name a winner: the differences so far could be chance."


def _warnings(
    connection: Connection, experiment: Experiment, judgement: Judgement, totals: list[ArmTotals]
) -> list[str]:
    warnings = []
    if judgement.verdict == "sample_ratio_mismatch":
        everybody = sum(total.users for total in totals)
        sizes = ", ".join(
            f"{arm['name']} has {total.users / everybody:.1%} instead of {arm['share']:.1%}"
            for arm, total in zip(experiment.arms, totals, strict=True)
        )
        warnings.append(
            f"Sample ratio mismatch: {sizes}. Some users are being lost or counted twice, "
            "for example because one arm's requests fail. Find the cause, and start again."
        )
    if experiment.stopped_at is not None:
        return warnings
    if judgement.winner is not None and read_state(connection).now - experiment.started_at < WEEK:
        warnings.append("It has run for less than a week, and other days' visitors may differ.")
    for model in experiment.model_names:
        run = runs.last_run(connection, arm=model)
        if run and run.outcome in ("refused", "failed"):
            warnings.append(f"The last training of {model} published nothing: {run.reason}")
    return warnings
