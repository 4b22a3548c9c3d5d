"""The shapes of requests and answers, which are plain dicts."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from string.templatelib import Template
from typing import Any, Literal, NotRequired, TypedDict

Id = str | int
Time = datetime | str | float
Filter = str | Template  # what stands in a template's braces is sent as a value
Value = bool | float | Decimal | str | date | Sequence[str | float]


class ItemRating(TypedDict):
    item_id: Id
    rating: float
    timestamp: NotRequired[Time | None]


class Rating(ItemRating):
    user_id: Id
    list_id: NotRequired[str | None]


class StoredRating(TypedDict):
    item_id: str
    rating: float
    timestamp: str | None
    title: str | None
    sentiment: Literal["like", "neutral", "dislike"] | None


class RatingsPage(TypedDict):
    ratings: list[StoredRating]
    next: str | None


class ItemEvent(TypedDict):
    item_id: Id
    event: str
    timestamp: NotRequired[Time | None]
    count: NotRequired[float]


class EventDetails(TypedDict, total=False):
    timestamp: Time | None
    count: float
    value: float | Decimal | None
    event_id: Id | None
    list_id: str | None


class Event(EventDetails):
    user_id: Id
    item_id: Id
    event: str


class EventChoice(TypedDict, total=False):
    item_id: Id
    event: str


class StoredEvent(TypedDict):
    item_id: str
    event: str
    timestamp: str | None
    count: float
    value: float | None
    event_id: str | None
    list_id: str | None
    title: str | None


class EventsPage(TypedDict):
    events: list[StoredEvent]
    next: str | None


class Merged(TypedDict):
    ratings: int
    events: int


class Details(TypedDict, total=False):
    title: str | None
    categories: Sequence[str]
    available: bool
    description: str | None
    attributes: Mapping[str, Value | None]


class Item(Details):
    item_id: Id


class ItemsPage(TypedDict):
    items: list[Item]
    next: str | None


class CountedValue(TypedDict):
    value: bool | str | float
    items: int


class Attribute(TypedDict):
    name: str
    type: Literal["number", "text", "boolean", "date", "list"]
    items: int | None
    distinct: int | None
    values: list[CountedValue]
    min: float | str | None
    max: float | str | None


class Boost(TypedDict):
    filter: Filter
    factor: float


class Pin(TypedDict):
    item_id: Id
    position: int


class _Options(TypedDict, total=False):
    k: int
    exclude: Sequence[Id]
    category: Sequence[str]
    filter: Filter | None
    boosts: Sequence[Boost]
    pins: Sequence[Pin]
    max_per: Mapping[str, int]
    with_event: Sequence[str]
    without_event: Sequence[str]
    interests: Sequence[str]
    placement: str | None
    rotate: float | None
    diversity: float
    explain: bool
    titles: bool


class SavedOptions(_Options, total=False):
    source: Literal["personal", "trending"]


class ListOptions(SavedOptions, total=False):
    track: bool


class Row(_Options, total=False):
    """One list of a page."""

    name: str | None
    source: Literal["personal", "similar", "trending"]
    item_id: Id | None


class Placement(TypedDict):
    name: str
    options: dict[str, Any]
    updated_at: str


class Named(TypedDict):
    item_id: str
    title: NotRequired[str | None]
    categories: NotRequired[list[str]]


class Reason(Named):
    contribution: float
    event: str | None


class ScoredItem(Named):
    score: float
    because: NotRequired[list[Reason]]


class _List(TypedDict):
    list_id: str | None
    model_version: str | None
    source: Literal["personal", "similar", "trending"]
    degraded: bool
    experiment: NotRequired[str]
    arm: NotRequired[str]
    items: list[ScoredItem]


class ItemList(_List):
    user_id: NotRequired[str]


class RowList(_List):
    name: str | None
    item_id: str | None
    title: str | None
    event: str | None


class ScoredUser(TypedDict):
    user_id: str
    score: float


class UserList(TypedDict):
    model_version: str | None
    users: list[ScoredUser]
