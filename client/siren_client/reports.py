"""The shapes of results and experiments, which are plain dicts."""

from collections.abc import Sequence
from typing import Literal, Required, TypedDict

Metric = Literal["conversion", "events", "value"]


class Figures(TypedDict):
    lists: int
    items_shown: int
    events: dict[str, int]
    value: float
    value_by_event: dict[str, float]
    distinct_items: int
    catalogue_share: float
    new_item_share: float


class DayFigures(Figures):
    day: str


class PlacementFigures(Figures):
    placement: str | None


class ModelFigures(Figures):
    model: str | None


class SourceFigures(Figures):
    source: str


class PositionFigures(TypedDict):
    position: int
    items_shown: int
    events: dict[str, int]
    value: float


_Days = TypedDict("_Days", {"from": str, "to": str})


class Results(_Days):
    timezone: str
    simulated: bool
    logging: bool
    attribution_hours: float
    retention_days: int
    dropped: int
    total: Figures
    by_day: list[DayFigures]
    by_placement: list[PlacementFigures]
    by_model: list[ModelFigures]
    by_source: list[SourceFigures]
    by_position: list[PositionFigures]


class Arm(TypedDict, total=False):
    name: Required[str]
    share: float | None
    source: Literal["personal", "trending"] | None
    placement: str | None
    recipe: str | None
    options: Sequence[str]


class Lift(TypedDict):
    estimate: float | None
    low: float
    high: float | None


class ArmStanding(TypedDict):
    name: str
    share: float
    source: str | None
    placement: str | None
    recipe: str | None
    options: list[str]
    model: str | None
    users: int
    converted: int
    events: int
    value: float
    rate: float | None
    lift: Lift | None


class Experiment(TypedDict):
    name: str
    goal: str
    metric: Metric
    placement: str | None
    status: Literal["preparing", "running", "stopped", "adopted"]
    started_at: str
    stopped_at: str | None
    adopted: str | None
    simulated: bool
    confidence: float
    verdict: str
    winner: str | None
    message: str
    warnings: list[str]
    arms: list[ArmStanding]
