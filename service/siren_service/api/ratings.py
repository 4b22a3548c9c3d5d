"""Routes that write and read ratings, and that list, merge and erase users."""

import re
import time
from datetime import UTC, datetime
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Body, Depends, Query, Request, Response
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from siren_model.data.feedback import of_ratings
from siren_service import limits, metrics
from siren_service.api.access import require_admin
from siren_service.api.batches import OneOrMany, one_or_many
from siren_service.api.context import (
    Context,
    Paging,
    PathId,
    Search,
    Services,
    as_json,
    services_of,
)
from siren_service.errors import FieldError, NotFound
from siren_service.serving.options import NO_NUL, Id
from siren_service.store import accounts, ratings, users
from siren_service.store.scale import scale_in_force
from siren_service.store.sql import to_datetime, to_microseconds

router = APIRouter(tags=["ratings"])

LIST_ID_LENGTH = 64


def _compact_date(given: object) -> object:
    """Pydantic would take "20210314" for a time in 1970."""
    is_compact = isinstance(given, str) and re.fullmatch(r"\d{8}(T.*)?", given)
    return datetime.fromisoformat(str(given)) if is_compact else given


def _not_ahead(moment: datetime | None) -> datetime | None:
    if moment is None:
        return None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if moment.timestamp() > time.time() + limits.CLOCK_LEAD_SECONDS:
        raise ValueError("It is more than five minutes in the future")
    if moment.year < 1900:
        raise ValueError("It is before 1900")
    return moment


Timestamp = Annotated[
    datetime | None,
    BeforeValidator(_compact_date),
    AfterValidator(_not_ahead),
    Field(
        description="ISO 8601, UTC unless it has a zone, or epoch seconds or milliseconds. "
        "Left out, it is the database's time.",
        examples=[None],
    ),
]
ListId = Annotated[
    Annotated[str, Field(max_length=LIST_ID_LENGTH, pattern=NO_NUL)] | None,
    Field(description="Of the list that showed the item, to credit it.", examples=[None]),
]


class ItemRating(BaseModel):
    model_config = ConfigDict(extra="forbid")

    item_id: Id = Field(examples=["0042"])
    rating: float = Field(
        strict=True,
        allow_inf_nan=False,
        ge=-limits.RATING_MAGNITUDE,
        le=limits.RATING_MAGNITUDE,
        examples=[5],
    )
    timestamp: Timestamp = None


class UserRating(ItemRating):
    user_id: Id = Field(examples=["7"])
    list_id: ListId = None


class Stored(BaseModel):
    stored: int = Field(examples=[1])


class StoredRating(BaseModel):
    item_id: str = Field(examples=["0042"])
    rating: float = Field(examples=[5])
    sentiment: Literal["like", "neutral", "dislike"] | None = Field(
        description="Null until there is a scale."
    )
    timestamp: datetime | None
    title: str | None


class RatingsPage(BaseModel):
    ratings: list[StoredRating]
    next: str | None


class User(BaseModel):
    user_id: str = Field(examples=["7"])


class UsersPage(BaseModel):
    users: list[User]
    next: str | None


class UsersQuery(Paging):
    search: Search = Field(default="", description="The start of a user id.")


class Merge(BaseModel):
    model_config = ConfigDict(extra="forbid")

    visitor: Id = Field(alias="from", examples=["visitor-17"])


class Merged(BaseModel):
    """How many the user gained."""

    ratings: int
    events: int


@router.post("/ratings", response_model=Stored)
async def post_ratings(
    posted: Annotated[OneOrMany[UserRating], Body()], request: Request
) -> Response:
    """Store one rating or a list, whole or not at all. Per user and item, the newest wins."""
    services = services_of(request)  # quicker than a dependency
    rows = [
        ratings.Rating(
            each.user_id,
            each.item_id,
            each.rating,
            None if each.timestamp is None else to_microseconds(each.timestamp),
            each.list_id,
        )
        for each in await one_or_many(posted, UserRating, services)
    ]
    await services.intake.store_ratings(rows)
    metrics.ratings_stored.inc(len(rows))
    return as_json({"stored": len(rows)})


@router.get("/users", response_model=UsersPage)
async def list_users(query: Annotated[UsersQuery, Query()], services: Context) -> Response:
    """In order of id."""
    found = await services.worker.database.read(
        users.page_of_users, query.after, query.limit + 1, query.search
    )
    return query.page("users", [{"user_id": user_id} for user_id in found], "user_id")


@router.get("/users/{user_id:id}/ratings", response_model=RatingsPage)
async def user_ratings(
    user_id: PathId, paging: Annotated[Paging, Query()], services: Context
) -> Response:
    """In order of item id. An unknown user has none."""
    rows = await services.worker.database.read(
        ratings.page_of_ratings, user_id, paging.after, paging.limit + 1
    )
    sentiments = await _sentiments(services, sorted({row[1] for row in rows}))
    entries = [
        {
            "item_id": item_id,
            "rating": rating,
            "sentiment": sentiments.get(rating),
            "timestamp": None if rated_at is None else to_datetime(rated_at),
            "title": title,
        }
        for item_id, rating, rated_at, title in rows
    ]
    return paging.page("ratings", entries, "item_id")


@router.delete("/users/{user_id:id}/ratings/{item_id:id}", status_code=204)
async def delete_rating(user_id: PathId, item_id: PathId, services: Context) -> None:
    """The item can then be recommended to the user again."""
    if not await services.worker.database.write(ratings.delete_rating, user_id, item_id):
        raise NotFound(f"user {user_id!r} has not rated item {item_id!r}")


@router.delete("/users/{user_id:id}", status_code=204, dependencies=[Depends(require_admin)])
async def erase_user(user_id: PathId, services: Context) -> None:
    """Remove the user and all that they did, from the store and every answer. Admin key."""
    if not await services.worker.database.write(accounts.erase_user, user_id):
        raise NotFound(f"there is no user {user_id!r}")


@router.post("/users/{user_id:id}/merge")
async def merge_users(user_id: PathId, merge: Merge, services: Context) -> Merged:
    """Move all of a visitor's ratings and events to this user, at one moment."""
    if merge.visitor == user_id:
        raise FieldError("from", "a user cannot be merged into themselves")
    merged = await services.worker.database.write(accounts.merge_users, merge.visitor, user_id)
    return Merged(**merged._asdict())


async def _sentiments(services: Services, values: list[float]) -> dict[float, str]:
    scale = await services.worker.database.read(scale_in_force, services.worker.settings)
    if scale is None:
        return {}
    edges = of_ratings(np.array(values, np.float64), scale)
    names = np.select([edges.liked, edges.aversions > 0], ["like", "dislike"], "neutral")
    return dict(zip(values, names.tolist(), strict=True))
