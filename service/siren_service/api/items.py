"""The catalogue's routes."""

from collections.abc import Sequence
from itertools import batched
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Body, Query, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator

from siren_service import limits
from siren_service.api.batches import Many, many
from siren_service.api.context import Context, Paging, PathId, Search, Services, as_json
from siren_service.api.ratings import Stored
from siren_service.attributes import (
    DESCRIPTION_LENGTH,
    MOST_ATTRIBUTES,
    Value,
    check_name,
    check_value,
)
from siren_service.errors import FieldError, NotFound
from siren_service.serving.options import NO_NUL, Id, Name
from siren_service.store import catalogue
from siren_service.store.search import search_items

ITEMS_PER_STEP = 250
PAGE_BYTES = 16 * 2**20  # a page of large items ends once it is past this

router = APIRouter(tags=["catalogue"])


def _value(value: object) -> Value | None:
    return None if value is None else check_value(value)


AttributeName = Annotated[str, AfterValidator(check_name)]
AttributeValue = Annotated[
    Any,
    PlainValidator(_value, json_schema_input_type=bool | float | str | list[str | float] | None),
]


class Details(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: Annotated[str, Field(max_length=limits.TITLE_LENGTH, pattern=NO_NUL)] | None = Field(
        default=None, examples=["The Quiet Orbit"]
    )
    categories: list[Name] = Field(
        default_factory=list, max_length=limits.CATEGORIES, examples=[["Drama"]]
    )
    available: bool = Field(
        default_factory=lambda: True,
        strict=True,
        description="If not, it is in no list. Left out, it stays as it is, or is true.",
    )
    description: Annotated[str, Field(max_length=DESCRIPTION_LENGTH, pattern=NO_NUL)] | None = None
    attributes: dict[AttributeName, AttributeValue] = Field(
        default_factory=dict,
        max_length=MOST_ATTRIBUTES,
        description="Numbers, text, booleans, ISO dates and lists. Null removes one.",
        examples=[{"brand": "Acme", "price": 9.5, "regions": ["DE"]}],
    )

    def edit_of(self, item_id: str) -> dict[str, Any]:
        """Only the fields that were sent."""
        return {name: getattr(self, name) for name in self.model_fields_set} | {"item_id": item_id}


class Item(Details):
    item_id: Id = Field(examples=["0042"])


class NewDetails(Details):
    item_id: Id | None = Field(default=None, description="If given, the path's.", examples=[None])


class ItemsQuery(Paging):
    search: Search = Field(default="", description="Words or part of a title, or a whole id.")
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
    """In order of id. A search gives the best match first."""
    database, limit = services.worker.database, query.limit
    if query.id:
        return await _page(services, sorted(set(query.id)))
    if query.search:
        found = await database.scan(search_items, query.search, query.after, limit + 1)
        item_ids, cursors = [match.item_id for match in found], [match.cursor for match in found]
    else:
        item_ids = cursors = await database.read(catalogue.page_of_ids, query.after, limit + 1)
    return await _page(services, item_ids[:limit], cursors)


async def _page(
    services: Services, item_ids: Sequence[str], cursors: Sequence[str] = ()
) -> Response:
    """`cursors` has one for each id, and one more if there are further pages."""
    encoded: list[bytes] = []
    done = size = 0
    for step in batched(item_ids, ITEMS_PER_STEP, strict=False):
        if size > PAGE_BYTES and cursors:
            break
        if size > PAGE_BYTES:
            raise FieldError("id", f"these items take over {PAGE_BYTES >> 20} MiB: ask for fewer")
        if done:
            await services.worker.pacer.step()
        found = await services.worker.database.read(catalogue.get_items, step)
        if found:
            encoded.append(orjson.dumps([item._asdict() for item in found])[1:-1])
        done, size = done + len(step), sum(map(len, encoded))
    following = orjson.dumps(cursors[done - 1] if len(cursors) > done else None)
    return as_json(b'{"items":[%b],"next":%b}' % (b",".join(encoded), following))


@router.put("/items")
async def put_items(items: Annotated[Many[Item], Body()], services: Context) -> Stored:
    """Create or replace each of them, all or none."""
    return await _edit_many(items, services, replace=True)


@router.patch("/items")
async def patch_items(items: Annotated[Many[Item], Body()], services: Context) -> Stored:
    """Change only what each entry names, all or none. The items must exist."""
    return await _edit_many(items, services, replace=False)


async def _edit_many(body: object, services: Services, *, replace: bool) -> Stored:
    edits = [item.edit_of(item.item_id) for item in await many(body, Item, services)]
    await services.editor.edit_many(edits, replace=replace)
    return Stored(stored=len(edits))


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
    item = await services.worker.database.read(catalogue.require_item, item_id)
    return as_json(item._asdict())


@router.put("/items/{item_id:id}", response_model=Item)
async def put_item(item_id: PathId, details: NewDetails, services: Context) -> Response:
    """Create the item, or replace its details. Left out, `available` stays as it is."""
    return await _edit_one(item_id, details, services, replace=True)


@router.patch("/items/{item_id:id}", response_model=Item)
async def patch_item(item_id: PathId, details: NewDetails, services: Context) -> Response:
    """Change only the fields and attributes that are named. The item must exist."""
    return await _edit_one(item_id, details, services, replace=False)


async def _edit_one(
    item_id: str, details: NewDetails, services: Services, *, replace: bool
) -> Response:
    if details.item_id not in (None, item_id):
        raise FieldError("item_id", "it differs from the id in the path")
    item = await services.editor.edit_one(details.edit_of(item_id), replace=replace)
    return as_json(item._asdict())


@router.delete("/items/{item_id:id}", status_code=204)
async def delete_item(item_id: PathId, services: Context) -> None:
    """Its ratings stay, and a later rating does not bring it back. Putting it does."""
    if not await services.worker.database.write(catalogue.delete_items, [item_id]):
        raise NotFound(f"there is no item {item_id!r}")
