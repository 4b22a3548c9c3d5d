"""The results over a range of days, as the API and `siren results` give them."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import Any, Self

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from siren_service.errors import FieldError
from siren_service.results.impression_log import day_of
from siren_service.results.tallies import (
    Tally,
    add_up,
    roll_up,
    tallies_by_group,
    tallies_by_position,
)
from siren_service.settings import ServiceSettings
from siren_service.store import item_samples
from siren_service.store.daily_totals import Totals, read_totals
from siren_service.store.impressions import Group
from siren_service.store.state import read_state

DEFAULT_DAYS = 30
MOST_DAYS = 366


class Figures(BaseModel):
    lists: int
    items_shown: int
    events: dict[str, int] = Field(
        description="Credited to these lists, by kind.", examples=[{"click": 12, "rating": 1}]
    )
    value: float = Field(description="Of the credited events. A return's is taken off.")
    value_by_event: dict[str, float] = Field(examples=[{"purchase": 59.5}])
    distinct_items: int = Field(description="Exact below 4,096, and within about 2% above.")
    catalogue_share: float = Field(description="Those, over the items that are available now.")
    new_item_share: float = Field(description="Of the items shown: newer than the list's model.")


class DayFigures(Figures):
    day: date


class PlacementFigures(Figures):
    placement: str | None


class ModelFigures(Figures):
    model: str | None


class SourceFigures(Figures):
    source: str


class PositionFigures(BaseModel):
    position: int
    items_shown: int
    events: dict[str, int]
    value: float


class Results(BaseModel):
    first_day: date = Field(serialization_alias="from")
    last_day: date = Field(serialization_alias="to")
    timezone: str
    simulated: bool = Field(description="These days include made-up traffic.")
    logging: bool = Field(description="False under SIREN_IMPRESSIONS=false.")
    attribution_hours: float
    retention_days: int
    dropped: int = Field(description="Lists of any placement that the log could not take.")
    total: Figures
    by_day: list[DayFigures]
    by_placement: list[PlacementFigures]
    by_model: list[ModelFigures]
    by_source: list[SourceFigures]
    by_position: list[PositionFigures]

    @classmethod
    def read(
        cls,
        connection: Connection,
        settings: ServiceSettings,
        first: date | None = None,
        last: date | None = None,
        placement: str | None = None,
        model: str | None = None,
    ) -> Self:
        days = _days(first, last or today(connection, settings))
        only = {"placement": placement, "model": model}
        chosen = {name: value for name, value in only.items() if value is not None}
        totals = read_totals(connection, days[0], days[-1], **chosen)
        figures, groups = _Figures(totals, settings), tallies_by_group(totals)
        # Merging samples of items is the slow part, so five sums share two passes over them.
        when, where = roll_up(groups, "day", "model"), roll_up(groups, "placement", "source")

        def by(name: str, tallies: dict[Group, Tally], always: Iterable[str] = ()) -> list[Any]:
            found = {getattr(group, name): each for group, each in roll_up(tallies, name).items()}
            found = dict.fromkeys(always, Tally()) | found
            return [{name: key or None, **figures.of(found[key])} for key in sorted(found)]

        return cls(
            first_day=date.fromisoformat(days[0]),
            last_day=date.fromisoformat(days[-1]),
            timezone=settings.timezone.key,
            simulated=bool(totals.simulated_until)
            and days[0] <= day_of(totals.simulated_until, settings.timezone),
            logging=settings.impressions,
            attribution_hours=settings.attribution_hours,
            retention_days=settings.impression_retention_days,
            dropped=totals.dropped,
            total=Figures(**figures.of(add_up(where.values()))),
            by_day=by("day", when, days),
            by_placement=by("placement", where),
            by_model=by("model", when),
            by_source=by("source", where),
            by_position=figures.by_position(),
        )


def today(connection: Connection, settings: ServiceSettings) -> date:
    return date.fromisoformat(day_of(read_state(connection).now, settings.timezone))


def _days(first: date | None, last: date) -> list[str]:
    count = (last - first).days + 1 if first else min(DEFAULT_DAYS, last.toordinal())
    if count < 1:
        raise FieldError("from", f"{first} is after the last day, {last}")
    if count > MOST_DAYS:
        raise FieldError("from", f"the limit is {MOST_DAYS} days at a time")
    return [(last - timedelta(before)).isoformat() for before in reversed(range(count))]


class _Figures:
    """Turns tallies into the fields of an answer."""

    def __init__(self, totals: Totals, settings: ServiceSettings) -> None:
        self._totals = totals
        kinds = settings.kinds
        self._returns = {n for n, b in zip(kinds.names, kinds.bases, strict=True) if b == "return"}

    def of(self, tally: Tally) -> dict[str, Any]:
        distinct = item_samples.distinct_items(item_samples.merge(tally.samples))
        distinct = min(distinct, tally.items)  # it may be an estimate
        return self._earnings(tally) | {
            "lists": tally.lists,
            "distinct_items": distinct,
            "catalogue_share": distinct / max(self._totals.catalogue_size, distinct, 1),
            "new_item_share": tally.new_items / max(tally.items, 1),
        }

    def by_position(self) -> list[PositionFigures]:
        tallies = enumerate(tallies_by_position(self._totals), 1)
        return [PositionFigures(position=n, **self._earnings(tally)) for n, tally in tallies]

    def _earnings(self, tally: Tally) -> dict[str, Any]:
        values = {
            kind: -abs(value) if kind in self._returns else value
            for kind, value in sorted(tally.values.items())
        }
        # Rounding hides what adding up binary fractions leaves, as in 0.30000000000000004.
        rounded = {kind: round(value, 6) for kind, value in values.items()}
        return {
            "items_shown": tally.items,
            "events": dict(sorted(tally.events.items())),
            "value": round(sum(values.values()), 6),
            "value_by_event": {kind: value for kind, value in rounded.items() if value},
        }
