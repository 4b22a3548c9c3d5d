"""Routes that answer with a list of items or of users."""

import math
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from siren_service import limits
from siren_service.api.context import Context, PathId, as_json
from siren_service.api.ratings import ItemRating
from siren_service.errors import FieldError
from siren_service.serving import people
from siren_service.serving.intake import outside
from siren_service.serving.options import Id, K, ListOptions, refuse_misspelt


async def _check_query(request: Request) -> None:
    """An option that was silently dropped would give a wrong list."""
    refuse_misspelt(request.query_params)
    for name in ListOptions.model_fields if request.method == "POST" else ():
        if name in request.query_params:
            raise FieldError(name, "a POST takes its options in the body")


router = APIRouter(tags=["lists"], dependencies=[Depends(_check_query)])
query_router = APIRouter(tags=["lists"])
InQuery = Annotated[ListOptions, Query()]


class InBody(ListOptions):
    model_config = ConfigDict(extra="forbid")


class Visitor(InBody):
    ratings: list[ItemRating] = Field(default=[], max_length=limits.BATCH)


class Candidates(InBody):
    item_ids: list[Id] = Field(max_length=limits.BATCH, examples=[["0042", "0107"]])
    k: int = Field(default=limits.BATCH, ge=1, le=limits.BATCH, description="All, by default.")


class ManyUsers(InBody):
    user_ids: list[Id] = Field(max_length=limits.USERS_PER_CALL, examples=[["7", "8"]])


class Named(BaseModel):
    item_id: str = Field(examples=["0107"])
    title: str | None = Field(default=None, description="With `titles`.")
    categories: list[str] | None = Field(default=None, description="With `titles`.")


class Reason(Named):
    contribution: float = Field(description="This like's part of the score.", examples=[0.8])


class ScoredItem(Named):
    score: float = Field(examples=[4.2])
    because: list[Reason] | None = Field(default=None, description="With `explain`.")


class ItemList(BaseModel):
    model_version: str | None = Field(examples=["20270102-030000-9f86d081"])
    source: Literal["personal", "similar", "trending"]
    degraded: bool = Field(description="The database is down, so rated items may be included.")
    items: list[ScoredItem]


class UserItems(ItemList):
    user_id: str = Field(examples=["7"])


class SimilarItems(ItemList):
    item_id: str = Field(examples=["0042"])


class ManyLists(BaseModel):
    lists: list[UserItems]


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


@router.get("/users/{user_id:id}/recommendations", response_model=UserItems)
async def recommendations(user_id: PathId, options: InQuery, services: Context) -> Response:
    """From the user's current ratings. An unknown user gets the trending list."""
    return as_json(await services.answers.for_user(user_id, options))


@router.post("/users/{user_id:id}/recommendations", response_model=UserItems)
async def recommendations_by_body(user_id: PathId, options: InBody, services: Context) -> Response:
    """The same, for options that are too long for a URL."""
    return await recommendations(user_id, options, services)


@router.post("/users/{user_id:id}/rank", response_model=UserItems)
async def rank_candidates(user_id: PathId, asked: Candidates, services: Context) -> Response:
    """The given items, best first, less those that are rated, unavailable or unknown."""
    return as_json(await services.answers.ranking(user_id, asked.item_ids, asked))


@router.post("/recommendations", response_model=ItemList)
async def visitor_recommendations(visitor: Visitor, services: Context) -> Response:
    """For someone who gave these ratings. Nothing is stored."""
    worker = services.worker
    values = [each.rating for each in visitor.ratings]
    if refusal := outside(values, *worker.settings.bounds(worker.stored_scale), "ratings.{}."):
        raise refusal
    timed = [(e.timestamp.timestamp() if e.timestamp else math.inf, e) for e in visitor.ratings]
    timed.sort(key=lambda pair: pair[0])
    newest = {each.item_id: (each.rating, at) for at, each in timed}
    return as_json(await services.answers.for_visitor(newest, visitor))


@router.post("/recommendations/batch", response_model=ManyLists)
async def many_recommendations(asked: ManyUsers, services: Context) -> Response:
    """A list for each user, in the order given, all from one model."""
    if len(asked.user_ids) * asked.k > limits.ITEMS_PER_CALL:
        raise FieldError("k", f"the limit is {limits.ITEMS_PER_CALL} items over all the users")
    answers = await services.answers.for_users(asked.user_ids, asked)
    return as_json(b'{"lists":[%b]}' % b",".join(answers))


@router.get("/trending", response_model=ItemList)
async def trending(options: InQuery, services: Context) -> Response:
    """What is liked lately. It follows new ratings within a minute."""
    return as_json(await services.answers.trending(options))


@router.post("/trending", response_model=ItemList)
async def trending_by_body(options: InBody, services: Context) -> Response:
    """The same, for options that are too long for a URL."""
    return await trending(options, services)


@router.get("/items/{item_id:id}/similar", response_model=SimilarItems)
async def similar_items(item_id: PathId, options: InQuery, services: Context) -> Response:
    """By cosine, lessened for rarely rated items. One newer than the model gets trending."""
    return as_json(await services.answers.similar_items(item_id, options))


@router.post("/items/{item_id:id}/similar", response_model=SimilarItems)
async def similar_items_by_body(item_id: PathId, options: InBody, services: Context) -> Response:
    """The same, for options that are too long for a URL."""
    return await similar_items(item_id, options, services)


@router.get("/users/{user_id:id}/similar", response_model=SimilarUsers)
async def similar_users(user_id: PathId, services: Context, k: K = 20) -> Response:
    """Users of the last training whose taste is nearest to this user's."""
    return as_json(await people.similar_users(services.worker, user_id, k))


@router.get("/items/{item_id:id}/audience", response_model=Audience)
async def audience(item_id: PathId, services: Context, k: K = 20) -> Response:
    """The users who score the item highest, of those who have not rated it."""
    await services.answers.require_item(item_id)
    return as_json(await people.audience(services.worker, item_id, k))
