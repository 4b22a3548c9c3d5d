"""The route that tells an editor which attributes and values a filter can name."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from siren_model.ranking.attributes import CATEGORIES
from siren_model.ranking.columns import MOST_NAMED
from siren_service.api.context import Context, as_json
from siren_service.attributes import MOST_ATTRIBUTES
from siren_service.errors import FieldError
from siren_service.serving.catalogue import LiveCatalogue
from siren_service.serving.options import Name

MOST_VALUES = 100_000  # in one answer

router = APIRouter(tags=["catalogue"])


class AttributesQuery(BaseModel):
    name: list[Name] = Field(
        default=[], max_length=MOST_ATTRIBUTES + 1, description="Just these attributes."
    )
    limit: int = Field(default=20, ge=0, le=MOST_VALUES, description="Values for each attribute.")


class CountedValue(BaseModel):
    value: bool | str | float = Field(examples=["Acme"])
    items: int = Field(description="The available items that have it.")


class Attribute(BaseModel):
    name: str = Field(examples=["brand"])
    type: Literal["number", "text", "boolean", "date", "list"]
    items: int | None = Field(description="The items that have it. Null for the categories.")
    distinct: int | None = Field(description="How many values. Null for numbers and dates.")
    values: list[CountedValue] = Field(description="The commonest first.")
    min: float | str | None = Field(description="For a number or a date.")
    max: float | str | None


class Attributes(BaseModel):
    attributes: list[Attribute]


@router.get("/attributes", response_model=Attributes)
async def list_attributes(
    query: Annotated[AttributesQuery, Query()], services: Context
) -> Response:
    """The categories, then the attributes in order of name."""
    catalogue = await services.worker.current_catalogue()
    types = catalogue.columns.types
    for name in query.name:
        if name not in types:
            raise FieldError("name", f"there is no attribute {name!r}")
    names = sorted(set(query.name or types), key=lambda name: (name != CATEGORIES, name))
    described, room = [], MOST_VALUES
    for name in names:
        await services.worker.pacer.step()
        if name in catalogue.columns.types:  # it may have gone since
            described.append(_describe(catalogue, name, min(query.limit, room)))
            room -= len(described[-1]["values"])
    return as_json({"attributes": described})


def _describe(catalogue: LiveCatalogue, name: str, limit: int) -> dict[str, Any]:
    kind = catalogue.columns.types[name]
    counted = catalogue.columns.commonest(name, MOST_NAMED)
    least, most = catalogue.columns.span(name) or (None, None)
    return {
        "name": name,
        "type": kind,
        "items": None if name == CATEGORIES else catalogue.head.field(name).total,
        "distinct": None if kind in ("number", "date") else len(counted),
        "values": [{"value": value, "items": count} for value, count in counted[:limit]],
        "min": least,
        "max": most,
    }
