"""The results over a range of days, as the API and `siren results` give them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from typing import Any, Self

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from siren_service.errors import FieldError
from siren_service.results.impression_log import day_of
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
        sums = _Sums(totals, settings)

        def by(name: str, values: Iterable[str] = ()) -> list[Any]:
            return [{name: value or None, **each} for value, each in sums.by(name, values).items()]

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
            total=Figures(**sums.of(list(sums.groups.values()))),
            by_day=by("day", days),
            by_placement=by("placement"),
            by_model=by("model"),
            by_source=by("source"),
            by_position=sums.by_position(),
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


class _Tally:
    """Of one group or one position."""

    def __init__(self) -> None:
        self.lists = self.items = self.new_items = 0
        self.events = Counter[str]()
        self.values = defaultdict[str, float](float)
        self.samples: list[bytes] = []


class _Sums:
    def __init__(self, totals: Totals, settings: ServiceSettings) -> None:
        self._totals = totals
        kinds = settings.kinds
        self._returns = {n for n, b in zip(kinds.names, kinds.bases, strict=True) if b == "return"}
        self.groups = defaultdict[Group, _Tally](_Tally)
        for *group, lists, items, new_items in totals.lists:
            tally = self.groups[Group(*group)]
            tally.lists, tally.items, tally.new_items = lists, items, new_items
        for *group, kind, events, value in totals.credits:
            tally = self.groups[Group(*group)]
            tally.events[kind], tally.values[kind] = events, value
        for *group, sample in totals.samples:
            if (key := Group(*group)) in self.groups:  # not if all its lists were taken back
                self.groups[key].samples.append(sample)

    def by(self, name: str, values: Iterable[str] = ()) -> dict[str, dict[str, Any]]:
        """`values` are given even where nothing was shown."""
        parts: dict[str, list[_Tally]] = {value: [] for value in values}
        for group, tally in self.groups.items():
            parts.setdefault(getattr(group, name), []).append(tally)
        return {value: self.of(parts[value]) for value in sorted(parts)}

    def of(self, tallies: list[_Tally]) -> dict[str, Any]:
        """The fields of `Figures`."""
        items = sum(each.items for each in tallies)
        sample = item_samples.merge(sample for each in tallies for sample in each.samples)
        distinct = min(item_samples.distinct_items(sample), items)
        return self._earnings(tallies) | {
            "lists": sum(each.lists for each in tallies),
            "items_shown": items,
            "distinct_items": distinct,
            "catalogue_share": distinct / max(self._totals.catalogue_size, distinct, 1),
            "new_item_share": sum(each.new_items for each in tallies) / max(items, 1),
        }

    def by_position(self) -> list[PositionFigures]:
        lists_of_length = self._totals.lengths
        tallies = defaultdict[int, _Tally](_Tally)
        for position, kind, events, value in self._totals.positions:
            tallies[position].events[kind], tallies[position].values[kind] = events, value
        figures, shown = [], 0
        for position in range(max(lists_of_length, default=0), 0, -1):
            shown += lists_of_length.get(position, 0)
            earned = self._earnings([tallies[position]])
            figures.append(PositionFigures(position=position, items_shown=shown, **earned))
        return figures[::-1]

    def _earnings(self, tallies: list[_Tally]) -> dict[str, Any]:
        events, values = Counter[str](), defaultdict[str, float](float)
        for tally in tallies:
            events.update(tally.events)
            for kind, value in tally.values.items():
                values[kind] += -abs(value) if kind in self._returns else value
        # Rounding hides what adding up binary fractions leaves, as in 0.30000000000000004.
        rounded = {kind: round(value, 6) for kind, value in sorted(values.items())}
        return {
            "events": dict(sorted(events.items())),
            "value": round(sum(values.values()), 6),
            "value_by_event": {kind: value for kind, value in rounded.items() if value},
        }
