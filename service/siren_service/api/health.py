"""Routes that say how the service is doing."""

import asyncio
from contextlib import suppress
from datetime import date, timedelta
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from siren_model.data.feedback import sentiment
from siren_model.data.scale import Scale
from siren_model.errors import InputError
from siren_model.settings import Recipe
from siren_service import metrics
from siren_service.api.context import Context
from siren_service.errors import Unavailable
from siren_service.retrain.report import Run
from siren_service.settings import ServiceSettings
from siren_service.store import statistics
from siren_service.store.counts.tallies import read_tally
from siren_service.store.scale import find_scale, scale_in_force
from siren_service.store.status import read_status

GAUGE_SECONDS = 3.0  # for those that are read from the database; a scrape gives up after ten

open_router = APIRouter(tags=["health"])
router = APIRouter(tags=["health"])


class Live(BaseModel):
    status: Literal["ok"] = "ok"


class Ready(BaseModel):
    status: Literal["ok", "degraded"]
    model_version: str | None
    database: bool = Field(description="It answers, and it takes writes.")
    redis: bool | None = Field(description="Null when none is configured.")


class EventKind(BaseModel):
    name: str = Field(examples=["follow"])
    base: str = Field(description="The built-in kind whose meaning it has.", examples=["bookmark"])


class Serving(BaseModel):
    model_version: str | None
    active_model: str | None = Field(description="It differs until that model has loaded.")
    recipe: Recipe | None = Field(description="Only `live` follows new ratings and explains.")
    scale: Scale | None = Field(description="Null until it is set, imported or trained on.")
    event_kinds: list[EventKind]
    is_admin: bool = Field(description="This caller may use the routes that need the admin key.")
    has_admin_key: bool


class Overview(BaseModel):
    users: int
    items: int
    ratings: int
    events: int
    ratings_since_model: int
    scale: Scale | None = Field(description="Null with no ratings, or when it is ambiguous.")
    distribution: list[tuple[float, int]] = Field(description="Each rating, and how often.")
    sentiments: list[Literal["like", "neutral", "dislike"]] = Field(
        description="What each of those ratings means. Empty without a scale."
    )
    events_by_kind: list[tuple[str, int]]
    events_by_day: list[tuple[date, int]] = Field(description="Leaves out undated events.")
    ratings_by_day: list[tuple[date, int]] = Field(description="Leaves out undated ratings.")
    model: Run | None
    warnings: list[str]


@open_router.get("/health/live")
async def live() -> Live:
    """The process answers."""
    return Live()


@open_router.get("/health/ready")
async def ready(services: Context) -> Ready:
    """Passes whenever lists can be served: before the first model, and in a database outage."""
    worker = services.worker
    if not worker.ready:
        raise Unavailable("this worker has not reached the database yet")
    is_up = worker.database.is_writable
    return Ready(
        status="ok" if is_up else "degraded",
        model_version=worker.version,
        database=is_up,
        redis=worker.cache.redis_is_up,
    )


@router.get("/metrics", response_class=PlainTextResponse)
async def prometheus_metrics(services: Context) -> Response:
    """For all of this server's workers together."""
    worker, status, results = services.worker, None, b""
    if worker.database.is_up:
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(GAUGE_SECONDS):
                status = await worker.database.scan(read_status)
                results = await worker.tracker.metrics()
    text = metrics.render(worker.database.is_writable, status, worker.version) + results
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")


@router.get("/serving")
async def serving(request: Request, services: Context) -> Serving:
    """This worker's model, rating scale and kinds of event, without a query."""
    worker = services.worker
    model, settings = worker.state.scorer.model, worker.settings
    scale = model.scale if model else None
    if worker.stored_scale or settings.scale:
        scale = settings.resolve_scale(worker.stored_scale, {})
    kinds = zip(settings.kinds.names[1:], settings.kinds.bases[1:], strict=True)
    return Serving(
        model_version=worker.version,
        active_model=worker.active_version,
        recipe=model.bundle.manifest["settings"]["recipe"] if model else None,
        scale=scale,
        event_kinds=[EventKind(name=name, base=base) for name, base in kinds],
        is_admin=request.scope["siren.admin"],
        has_admin_key=bool(services.keys.digests["admin"]),
    )


@router.get("/overview")
async def overview(services: Context) -> Overview:
    """Totals over the whole store."""
    worker = services.worker
    return await worker.database.scan(_overview, worker.settings, worker.version)


def _overview(connection: Connection, settings: ServiceSettings, served: str | None) -> Overview:
    status, tally = read_status(connection), read_tally(connection)
    counts = dict(tally.by_rating)
    scale = scale_in_force(connection, settings)
    warnings = [*status.warnings, *status.serving_warnings(served)]
    try:
        if counts and not scale:
            scale = find_scale(connection, settings)
    except InputError as error:
        warnings.append(str(error))
    return Overview(
        users=status.users,
        items=statistics.count_items(connection),
        ratings=tally.total,
        events=tally.events,
        ratings_since_model=status.new_ratings,
        scale=scale,
        distribution=list(counts.items()),
        sentiments=[sentiment(rating, scale) for rating in counts] if scale else [],
        ratings_by_day=_dated(tally.by_day),
        events_by_kind=tally.events_by_kind,
        events_by_day=_dated(tally.events_by_day),
        model=Run.of(status.active) if status.active else None,
        warnings=warnings,
    )


def _dated(by_day: list[tuple[int, int]]) -> list[tuple[date, int]]:
    return [(date(1970, 1, 1) + timedelta(day), count) for day, count in by_day]
