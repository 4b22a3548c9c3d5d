"""Routes that say how the service is doing."""

from contextlib import suppress
from datetime import date, timedelta
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from siren_model.data.scale import Scale
from siren_model.errors import InputError
from siren_model.settings import Recipe
from siren_service import metrics
from siren_service.api.context import Context
from siren_service.errors import DatabaseDown, Unavailable
from siren_service.retrain.report import Run
from siren_service.settings import ServiceSettings
from siren_service.store import statistics
from siren_service.store.state import read_state
from siren_service.store.status import read_status
from siren_service.store.trending import read_tally

COUNTED_AFRESH_UP_TO = 100_000  # ratings

open_router = APIRouter(tags=["health"])
router = APIRouter(tags=["health"])


class Live(BaseModel):
    status: Literal["ok"] = "ok"


class Ready(BaseModel):
    status: Literal["ok", "degraded"]
    model_version: str | None
    database: bool
    redis: bool | None = Field(description="Null when none is configured.")


class Serving(BaseModel):
    model_version: str | None
    recipe: Recipe | None = Field(description="Only `live` follows new ratings and explains.")
    scale: Scale | None = Field(description="Null until it is set, imported or trained on.")


class Overview(BaseModel):
    users: int
    items: int
    ratings: int
    ratings_since_model: int
    scale: Scale | None = Field(description="Null with no ratings, or when it is ambiguous.")
    distribution: list[tuple[float, int]] = Field(description="Each rating, and how often.")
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
    return Ready(
        status="ok" if worker.database.is_up else "degraded",
        model_version=worker.shelf.version,
        database=worker.database.is_up,
        redis=worker.cache.redis_is_up,
    )


@router.get("/metrics", response_class=PlainTextResponse)
async def prometheus_metrics(services: Context) -> Response:
    """For all of this server's workers together."""
    status = None
    with suppress(DatabaseDown):
        status = await services.worker.database.scan(read_status)
    text = metrics.render(status, services.worker.shelf.version)
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")


@router.get("/serving")
async def serving(services: Context) -> Serving:
    """This worker's model and rating scale, without a query."""
    worker = services.worker
    model, settings = worker.shelf.model, worker.settings
    scale = model.scale if model else None
    if worker.stored_scale or settings.scale:
        scale = settings.resolve_scale(worker.stored_scale, {})
    recipe = model.bundle.manifest["settings"]["recipe"] if model else None
    return Serving(model_version=worker.shelf.version, recipe=recipe, scale=scale)


@router.get("/overview")
async def overview(services: Context) -> Overview:
    """Totals over the whole store. Past 100,000 ratings, their counts lag as trending does."""
    return await services.worker.database.scan(_overview, services.worker.settings)


def _overview(connection: Connection, settings: ServiceSettings) -> Overview:
    status, tally = read_status(connection), read_tally(connection)
    if tally is None or tally.total <= COUNTED_AFRESH_UP_TO:
        tally = statistics.take_tally(connection)
    counts = dict(tally.by_rating)
    stored, warnings = read_state(connection).scale, status.warnings
    scale = None
    try:
        if counts or stored or settings.scale:
            scale = settings.resolve_scale(stored, counts)
    except InputError as error:
        warnings.append(str(error))
    return Overview(
        users=status.users,
        items=statistics.count_items(connection),
        ratings=tally.total,
        ratings_since_model=status.new_ratings,
        scale=scale,
        distribution=list(counts.items()),
        ratings_by_day=[(date(1970, 1, 1) + timedelta(day), n) for day, n in tally.by_day],
        model=Run.of(status.active) if status.active else None,
        warnings=warnings,
    )
