"""What the lists have earned, and taking back a list that nobody saw."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from siren_model.ranking.options import Name
from siren_service.api.context import Context
from siren_service.errors import FieldError
from siren_service.results.report import Results
from siren_service.store.impressions import list_key
from siren_service.store.results_queue import queue_not_shown

router = APIRouter(tags=["results"])


@router.get("/results")
async def results(
    services: Context,
    placement: Name | None = None,
    model: Annotated[Name | None, Query(description="A model's version.")] = None,
    first: Annotated[date | None, Query(alias="from", description="29 days before `to`.")] = None,
    last: Annotated[date | None, Query(alias="to", description="Today by default.")] = None,
) -> Results:
    """Lists shown and the feedback credited to them, by day, placement, model and position."""
    worker = services.worker
    return await worker.database.scan(
        Results.read, worker.settings, first, last, placement=placement, model=model
    )


@router.post("/lists/{list_id}/not-shown", status_code=202, response_class=Response)
async def mark_not_shown(
    list_id: Annotated[str, Path(max_length=64, examples=["1799000000000000-42"])],
    services: Context,
) -> None:
    """Take a list that was fetched but never seen out of the results and out of rotation."""
    if list_key(list_id) is None:
        raise FieldError("list_id", "it is not the `list_id` of a list")
    await services.worker.database.write(queue_not_shown, list_id)
