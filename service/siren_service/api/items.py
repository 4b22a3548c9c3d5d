"""The catalogue's routes."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from siren_service import limits
from siren_service.api.context import Context, Paging, PathId, Search, as_json
from siren_service.api.ratings import Stored
from siren_service.errors import FieldError, NotFound
from siren_service.serving.options import NO_NUL, Id, Name
from siren_service.store import catalogue

router = APIRouter(tags=["catalogue"])


class Details(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: Annotated[str, Field(max_length=limits.TITLE_LENGTH, pattern=NO_NUL)] | None = Field(
        default=None, examples=["The Quiet Orbit"]
    )
    categories: list[Name] = Field(default=[], max_length=limits.CATEGORIES, examples=[["Drama"]])
    available: bool = Field(default=True, strict=True, description="If not, it is in no list.")

    def of(self, item_id: str) -> catalogue.Item:
        return catalogue.Item(item_id, self.title or None, self.categories, self.available)


class Item(Details):
    item_id: Id = Field(examples=["0042"])


class NewDetails(Details):
    item_id: Id | None = Field(default=None, description="If given, the path's.", examples=[None])


class ItemsQuery(Paging):
    search: Search = Field(default="", description="Part of a title, or a whole id.")
    id: list[Name] = Field(
        default=[], max_length=limits.BATCH, description="Just these items, in one page."
    )


class ItemsPage(BaseModel):
    items: list[Item]
    next: str | None


class Deleted(BaseModel):
    deleted: int


@router.get("/items", response_model=ItemsPage)
async def list_items(query: Annotated[ItemsQuery, Query()], services: Context) -> Response:
    """In order of id."""
    database = services.worker.database
    if query.id:
        found = sorted(await database.read(catalogue.get_items, query.id))
        return as_json({"items": [item._asdict() for item in found], "next": None})
    run = database.scan if query.search else database.read
    found = await run(catalogue.page_of_items, query.after, query.limit + 1, query.search)
    return query.page("items", [item._asdict() for item in found], "item_id")


@router.put("/items")
async def put_items(
    items: Annotated[list[Item], Body(max_length=limits.BATCH)], services: Context
) -> Stored:
    """Create or replace each of them, all or none."""
    await services.worker.database.write(catalogue.put_items, [i.of(i.item_id) for i in items])
    return Stored(stored=len(items))


@router.delete("/items")
async def delete_items(
    item_ids: Annotated[list[Name], Query(alias="id", min_length=1, max_length=limits.BATCH)],
    services: Context,
) -> Deleted:
    """Ids that are not in the catalogue are passed over."""
    return Deleted(deleted=await services.worker.database.write(catalogue.delete_items, item_ids))


@router.get("/items/{item_id:id}", response_model=Item)
async def get_item(item_id: PathId, services: Context) -> Response:
    """An item that was only ever rated has no title."""
    return as_json((await services.answers.require_item(item_id))._asdict())


@router.put("/items/{item_id:id}", response_model=Item)
async def put_item(item_id: PathId, details: NewDetails, services: Context) -> Response:
    """Create the item, or replace all its details."""
    if details.item_id not in (None, item_id):
        raise FieldError("item_id", "it differs from the id in the path")
    item = details.of(item_id)
    await services.worker.database.write(catalogue.put_items, [item])
    return as_json(item._asdict())


@router.delete("/items/{item_id:id}", status_code=204)
async def delete_item(item_id: PathId, services: Context) -> None:
    """Its ratings stay, and a later rating does not bring it back. Putting it does."""
    if not await services.worker.database.write(catalogue.delete_items, [item_id]):
        raise NotFound(f"there is no item {item_id!r}")
