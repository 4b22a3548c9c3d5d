"""The bodies and the answers of the routes for lists, as the OpenAPI document shows them."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from siren_model.ranking.options import MOST_EXCLUDED
from siren_service import limits
from siren_service.api.events import ItemEvent
from siren_service.api.ratings import ItemRating
from siren_service.serving.options import Id, Name, SavedOptions, ServedOptions
from siren_service.serving.pages import MOST_ROWS

Source = Literal["personal", "similar", "trending"]


class Person(BaseModel):
    """Long lists, which `batches.many` validates."""

    model_config = ConfigDict(extra="forbid")

    user_id: Id | None = Field(
        default=None, description="A stored user, as if they had also given what follows."
    )
    ratings: SkipValidation[Annotated[list[ItemRating], Field(max_length=limits.BATCH)]] = []
    events: SkipValidation[Annotated[list[ItemEvent], Field(max_length=limits.BATCH)]] = []


class Visitor(Person, ServedOptions):
    """What someone rated and did, with the options of their list."""


class Candidates(ServedOptions):
    item_ids: list[Id] = Field(max_length=limits.BATCH, examples=[["0042", "0107"]])
    k: int = Field(default=limits.BATCH, ge=1, le=limits.BATCH, description="All, by default.")


class ManyUsers(ServedOptions):
    user_ids: list[Id] = Field(max_length=limits.USERS_PER_CALL, examples=[["7", "8"]])


class PageRow(SavedOptions):
    name: Name | None = Field(default=None, description="It comes back with the row.")
    source: Source = Field(  # type: ignore[assignment]
        default="personal",
        description="`similar` without `item_id` starts from one of the user's latest likes.",
    )
    item_id: Id | None = Field(default=None, description="Items that are similar to this one.")


class Page(Person):
    """Several lists for one person."""

    rows: list[PageRow] = Field(
        min_length=1, max_length=MOST_ROWS, examples=[[{"k": 8}, {"source": "trending", "k": 8}]]
    )
    exclude: list[Id] = Field(
        default=[], max_length=MOST_EXCLUDED, description="Items to leave out of every row."
    )
    track: bool = ServedOptions.model_fields["track"]  # type: ignore[assignment]


class Named(BaseModel):
    item_id: str = Field(examples=["0107"])
    title: str | None = Field(default=None, description="With `titles`.")
    categories: list[str] | None = Field(default=None, description="With `titles`.")


class Reason(Named):
    contribution: float = Field(description="This like's part of the score.", examples=[0.8])
    event: str | None = Field(description="Its kind, or null for a rating.", examples=["purchase"])


class ScoredItem(Named):
    score: float = Field(examples=[4.2])
    because: list[Reason] | None = Field(default=None, description="With `explain`.")


class ItemList(BaseModel):
    list_id: str | None = Field(description="Send it with the events that the list leads to.")
    model_version: str | None = Field(examples=["20270102-030000-9f86d081"])
    source: Source
    degraded: bool = Field(description="The database is down, so rated items may be included.")
    experiment: str | None = Field(default=None, description="If the list was made under one.")
    arm: str | None = Field(default=None, description="The user's arm in that experiment.")
    items: list[ScoredItem]


class UserItems(ItemList):
    user_id: str = Field(examples=["7"])


class SimilarItems(ItemList):
    item_id: str = Field(examples=["0042"])


class ManyLists(BaseModel):
    lists: list[UserItems]


class RowItems(ItemList):
    name: str | None
    item_id: str | None = Field(description="The item that these are similar to.")
    title: str | None = Field(description="That item's, with `titles`.")
    event: str | None = Field(description="Why the service chose that item; null for a rating.")


class PageItems(BaseModel):
    user_id: str | None
    rows: list[RowItems]


class ScoredUser(BaseModel):
    user_id: str = Field(examples=["8"])
    score: float = Field(examples=[0.9])


class UserList(BaseModel):
    model_version: str | None
    users: list[ScoredUser]


class SimilarUsers(UserList):
    user_id: str


class Audience(UserList):
    item_id: str
