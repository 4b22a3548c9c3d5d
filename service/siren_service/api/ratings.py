"""Routes that write, read and erase ratings."""

import re
import time
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Query, Response
from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, field_validator

from siren_service import limits, metrics
from siren_service.api.access import require_admin
from siren_service.api.context import Context, Paging, PathId, Search, Services, as_json
from siren_service.api.problems import MANY, ONE
from siren_service.errors import NotFound
from siren_service.serving.options import Id
from siren_service.store import ratings, users
from siren_service.store.sql import to_datetime, to_microseconds

router = APIRouter(tags=["ratings"])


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
    timestamp: datetime | None = Field(
        default=None,
        description="ISO 8601, UTC unless it has a zone, or epoch seconds or milliseconds. "
        "Left out, it is the database's time.",
        examples=[None],
    )

    @field_validator("timestamp", mode="before")
    @classmethod
    def _compact_date(cls, given: object) -> object:
        """Pydantic would take "20210314" for a time in 1970."""
        is_compact = isinstance(given, str) and re.fullmatch(r"\d{8}(T.*)?", given)
        return datetime.fromisoformat(str(given)) if is_compact else given

    @field_validator("timestamp")
    @classmethod
    def _not_ahead(cls, moment: datetime | None) -> datetime | None:
        if moment is None:
            return None
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        if moment.timestamp() > time.time() + limits.CLOCK_LEAD_SECONDS:
            raise ValueError("It is more than five minutes in the future")
        if moment.year < 1900:
            raise ValueError("It is before 1900")
        return moment


class UserRating(ItemRating):
    user_id: Id = Field(examples=["7"])


Posted = Annotated[
    Annotated[UserRating, Tag(ONE)]
    | Annotated[list[UserRating], Field(max_length=limits.BATCH), Tag(MANY)],
    Discriminator(lambda body: MANY if isinstance(body, list) else ONE),
]


class Stored(BaseModel):
    stored: int = Field(examples=[1])


class StoredRating(BaseModel):
    item_id: str = Field(examples=["0042"])
    rating: float = Field(examples=[5])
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


async def store(services: Services, posted: Posted) -> bytes:
    rows = [
        ratings.Rating(
            each.user_id,
            each.item_id,
            each.rating,
            None if each.timestamp is None else to_microseconds(each.timestamp),
        )
        for each in (posted if isinstance(posted, list) else [posted])
    ]
    await services.intake.store(rows)
    metrics.ratings_stored.inc(len(rows))
    return b'{"stored":%d}' % len(rows)


@router.post("/ratings", response_model=Stored)
async def post_ratings(posted: Annotated[Posted, Body()], services: Context) -> Response:
    """Store one rating or a list, whole or not at all. Per user and item, the newest wins."""
    return as_json(await store(services, posted))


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
    entries = [
        {
            "item_id": item_id,
            "rating": rating,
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
    """Remove the user and all their ratings, from the store and every answer. Admin key."""
    if not await services.worker.database.write(ratings.erase_user, user_id):
        raise NotFound(f"there is no user {user_id!r}")
