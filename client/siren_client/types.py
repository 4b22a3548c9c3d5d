"""The shapes of requests and answers, which are plain dicts."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NotRequired, TypedDict

Id = str | int


class ItemRating(TypedDict):
    item_id: Id
    rating: float
    timestamp: NotRequired[datetime | str | float | None]


class Rating(ItemRating):
    user_id: Id


class StoredRating(TypedDict):
    item_id: str
    rating: float
    timestamp: str | None
    title: str | None


class RatingsPage(TypedDict):
    ratings: list[StoredRating]
    next: str | None


class Details(TypedDict, total=False):
    title: str | None
    categories: Sequence[str]
    available: bool


class Item(Details):
    item_id: Id


class ItemsPage(TypedDict):
    items: list[Item]
    next: str | None


class ListOptions(TypedDict, total=False):
    k: int
    exclude: Sequence[Id]
    category: Sequence[str]
    diversity: float
    explain: bool
    titles: bool


class Named(TypedDict):
    item_id: str
    title: NotRequired[str | None]
    categories: NotRequired[list[str]]


class Reason(Named):
    contribution: float


class ScoredItem(Named):
    score: float
    because: NotRequired[list[Reason]]


class ItemList(TypedDict):
    user_id: NotRequired[str]
    model_version: str | None
    source: Literal["personal", "similar", "trending"]
    degraded: bool
    items: list[ScoredItem]


class ScoredUser(TypedDict):
    user_id: str
    score: float


class UserList(TypedDict):
    model_version: str | None
    users: list[ScoredUser]
