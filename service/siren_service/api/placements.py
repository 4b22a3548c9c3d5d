"""Routes for list options that are saved under a name."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from siren_model.data.kinds import Kinds
from siren_model.ranking.attributes import CATEGORIES
from siren_model.ranking.request import check
from siren_service.api.access import require_admin
from siren_service.api.context import Context
from siren_service.errors import Conflict, FieldError, NotFound
from siren_service.serving.options import SavedOptions
from siren_service.store import placements
from siren_service.store.catalogue import get_items
from siren_service.store.experiments import placements_in_use
from siren_service.store.revisions import lock_head
from siren_service.store.sql import to_datetime

NAME_LENGTH = 64
OPTIONS_BYTES = 65_536  # as JSON. Every worker holds every placement

router = APIRouter(tags=["placements"])

PlacementName = Annotated[
    str,
    Path(
        max_length=NAME_LENGTH,
        pattern=r"^[^\x00]*$",
        description="Letters, digits, `_`, `-` and `.`.",
        examples=["home"],
    ),
]


class Placement(BaseModel):
    name: str = Field(examples=["home"])
    options: dict[str, Any] = Field(examples=[{"k": 8, "filter": "price < 20"}])
    updated_at: datetime

    @classmethod
    def of(cls, stored: placements.Placement) -> Placement:
        name, options, updated_at = stored
        return cls(name=name, options=options, updated_at=to_datetime(updated_at))


class Placements(BaseModel):
    placements: list[Placement]


@router.get("/placements")
async def list_placements(services: Context) -> Placements:
    """All of them, in order of name."""
    stored = await services.worker.database.read(placements.read_placements)
    return Placements(placements=list(map(Placement.of, stored)))


@router.get("/placements/{name}")
async def get_placement(name: PlacementName, services: Context) -> Placement:
    stored = await services.worker.database.read(placements.get_placement, name)
    if stored is None:
        raise NotFound(f"there is no placement {name!r}")
    return Placement.of(stored)


@router.put("/placements/{name}", dependencies=[Depends(require_admin)])
async def put_placement(name: PlacementName, options: SavedOptions, services: Context) -> Placement:
    """Save these options, in place of any earlier ones. The very next list uses them."""
    if not (name[0].isalnum() and all(each.isalnum() or each in "_-." for each in name)):
        raise FieldError("name", "it starts with a letter or digit, and may also have _ - and .")
    if options.placement:
        raise FieldError("placement", "a placement cannot name another")
    if len(options.model_dump_json(exclude_unset=True).encode()) > OPTIONS_BYTES:
        raise FieldError("body", f"a placement's options take at most {OPTIONS_BYTES:,} bytes")
    worker = services.worker
    return Placement.of(await worker.database.write(_save, name, options, worker.settings.kinds))


@router.delete("/placements/{name}", status_code=204, dependencies=[Depends(require_admin)])
async def delete_placement(name: PlacementName, services: Context) -> None:
    """A list that still names it is refused, so that its rules are never silently dropped."""
    await services.worker.database.write(_delete, name)


def _save(
    connection: Connection, name: str, options: SavedOptions, kinds: Kinds
) -> placements.Placement:
    check(options, {**lock_head(connection).types, CATEGORIES: "list"}, kinds)
    known = {item.item_id for item in get_items(connection, [pin.item_id for pin in options.pins])}
    for at, pin in enumerate(options.pins):
        if pin.item_id not in known:
            raise FieldError(f"pins.{at}.item_id", f"there is no item {pin.item_id!r}")
    saved = options.model_dump(mode="json", exclude_unset=True)
    return placements.put_placement(connection, name, saved)


def _delete(connection: Connection, name: str) -> None:
    if not placements.delete_placement(connection, name):
        raise NotFound(f"there is no placement {name!r}")
    if experiment := placements_in_use(connection).get(name):  # the deletion is rolled back
        raise Conflict(
            f"the experiment {experiment!r} uses this placement: stop or delete it first"
        )
