"""Routes that write, read and delete events."""

import base64
from datetime import datetime
from typing import Annotated

import orjson
from fastapi import APIRouter, Body, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from siren_model.data.kinds import Kinds
from siren_model.errors import InputError
from siren_service import metrics
from siren_service.api.batches import OneOrMany, one_or_many
from siren_service.api.context import Context, Paging, PathId, Services, as_json, services_of
from siren_service.api.ratings import ListId, Stored, Timestamp
from siren_service.errors import FieldError
from siren_service.serving.options import NO_NUL, Id, Name
from siren_service.store import events, kinds
from siren_service.store.schema.feedback import UNDATED
from siren_service.store.sql import to_datetime, to_microseconds

LARGEST_COUNT = 1e9
LARGEST_VALUE = 1e15
CURSOR_LENGTH = 5_000

router = APIRouter(tags=["events"])

_Text = Annotated[str, Field(pattern=NO_NUL)]
_cursors: TypeAdapter[events.Cursor] = TypeAdapter(
    tuple[Annotated[int, Field(ge=UNDATED, le=-UNDATED)], _Text, _Text, _Text]
)


class ItemEvent(BaseModel):
    model_config = ConfigDict(extra="forbid")

    item_id: Id = Field(examples=["0042"])
    event: Name = Field(
        description=f"{', '.join(Kinds().names[1:])}, or a kind in SIREN_EVENTS.", examples=["view"]
    )
    timestamp: Timestamp = None
    count: float = Field(
        default=1,
        strict=True,
        gt=0,
        le=LARGEST_COUNT,
        description="A quantity, or a number of plays.",
    )


class UserEvent(ItemEvent):
    user_id: Id = Field(examples=["7"])
    value: float | None = Field(
        default=None,
        strict=True,
        ge=-LARGEST_VALUE,
        le=LARGEST_VALUE,
        description="Money, for reports.",
    )
    event_id: Id | None = Field(
        default=None, description="Of a user's events with one id, only the first is stored."
    )
    list_id: ListId = None


class StoredEvent(BaseModel):
    item_id: str = Field(examples=["0042"])
    event: str = Field(examples=["view"])
    timestamp: datetime | None
    count: float
    value: float | None
    event_id: str | None
    list_id: str | None
    title: str | None


class EventsPage(BaseModel):
    events: list[StoredEvent]
    next: str | None


class Choice(BaseModel):
    item_id: Name | None = Field(default=None, description="Only the events with this item.")
    event: Name | None = Field(default=None, description="Only the events of this kind.")


class EventsQuery(Paging, Choice):
    after: str = Field(
        default="", max_length=CURSOR_LENGTH, description="The `next` of the page before."
    )


class DeletedEvents(BaseModel):
    deleted: int = Field(examples=[1])


@router.post("/events", response_model=Stored)
async def post_events(
    posted: Annotated[OneOrMany[UserEvent], Body()], request: Request
) -> Response:
    """Store one event or a list, whole or not at all.

    Sending an event again changes nothing if it has a `timestamp` or an `event_id`.
    """
    services = services_of(request)  # quicker than a dependency
    entries = await one_or_many(posted, UserEvent, services)
    place = "{}." if isinstance(posted, list) else ""
    check_kinds([each.event for each in entries], services.worker.settings.kinds, place)
    rows = [
        events.Event(
            each.user_id,
            each.item_id,
            each.event,
            None if each.timestamp is None else to_microseconds(each.timestamp),
            each.count,
            each.value,
            each.event_id,
            each.list_id,
        )
        for each in entries
    ]
    await services.intake.store_events(rows)
    metrics.events_stored.inc(len(rows))
    return as_json({"stored": len(rows)})


@router.get("/users/{user_id:id}/events", response_model=EventsPage)
async def user_events(
    user_id: PathId, query: Annotated[EventsQuery, Query()], services: Context
) -> Response:
    """The newest first. An unknown user has none."""
    await _check_choice(query, services)
    after = _decode(query.after) if query.after else None
    rows = await services.worker.database.read(
        events.page_of_events, user_id, after, query.limit + 1, query.item_id, query.event
    )
    entries = [
        {
            "item_id": item_id,
            "event": kind,
            "timestamp": None if at == UNDATED else to_datetime(at),
            "count": count,
            "value": value,
            "event_id": event_id or None,
            "list_id": list_id,
            "title": title,
        }
        for _, at, item_id, kind, event_id, count, value, list_id, _, title in rows[: query.limit]
    ]
    following = None
    if len(rows) > query.limit:
        following = base64.urlsafe_b64encode(orjson.dumps(rows[-2][1:5])).decode()
    return as_json({"events": entries, "next": following})


@router.delete("/users/{user_id:id}/events")
async def delete_events(
    user_id: PathId, choice: Annotated[Choice, Query()], services: Context
) -> DeletedEvents:
    """Take a bookmark or a hide back, or clear a history. Sent again, they stay deleted."""
    if choice.item_id is None and choice.event is None:
        raise FieldError("item_id", "say which events to delete, by item_id, by event or by both")
    await _check_choice(choice, services)
    database = services.worker.database
    deleted = await database.write(events.delete_events, user_id, choice.item_id, choice.event)
    return DeletedEvents(deleted=deleted)


def check_kinds(names: list[str], vocabulary: Kinds, place: str) -> None:
    """`place` goes before the field's name, with `{}` for the position in the list."""
    for name in dict.fromkeys(names):
        try:
            vocabulary.code(name)
        except InputError as error:
            field = place.format(names.index(name)) + "event"
            raise FieldError(field, f"{error}, or add it to SIREN_EVENTS") from None


async def _check_choice(choice: Choice, services: Services) -> None:
    """Events of a kind that SIREN_EVENTS has dropped can still be read and deleted."""
    worker = services.worker
    if choice.event and choice.event not in await worker.database.read(kinds.read_stored):
        check_kinds([choice.event], worker.settings.kinds, "")


def _decode(cursor: str) -> events.Cursor:
    try:
        return _cursors.validate_json(base64.urlsafe_b64decode(cursor))
    except ValueError:
        raise FieldError("after", "send the `next` of the page before") from None
