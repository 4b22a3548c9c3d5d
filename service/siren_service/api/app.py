"""Puts the FastAPI application together."""

import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from siren_model.errors import SirenError
from siren_service import RELEASE, console, metrics
from siren_service.api import (
    attributes,
    docs,
    events,
    experiments,
    health,
    items,
    lists,
    models,
    placements,
    problems,
    ratings,
    results,
)
from siren_service.api.context import Services
from siren_service.api.gateway import Gateway
from siren_service.api.queries import DeclaredQueries
from siren_service.keys import KeyRing
from siren_service.logs import start_logging
from siren_service.serving import memory
from siren_service.serving.edits import ItemEditor
from siren_service.serving.intake import Intake
from siren_service.serving.lists import Lists
from siren_service.serving.worker import Worker
from siren_service.settings import ServiceSettings, load_settings

ROUTES = (
    ratings,
    events,
    lists,
    attributes,
    items,
    placements,
    results,
    experiments,
    models,
    health,
)
DESCRIPTION = (
    "Recommendations that understand dislikes. Ids are text: `007` and `7` are two ids. "
    "An error names the field and the cause."
)
ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": problems.Problems, "description": "Refused. Nothing was stored."},
    503: {"model": problems.Problems, "description": "Send it again after `Retry-After`."},
}


def create_app(settings: ServiceSettings) -> FastAPI:
    keys = KeyRing(settings)

    async def reload_keys() -> None:
        keys.reload()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Services]]:
        worker = Worker(settings)
        async with worker.running(reload_keys, metrics.share, memory.Trimmer().trim_if_grown):
            editor = ItemEditor(worker.database)
            yield {"services": Services(worker, keys, Lists(worker), Intake(worker), editor)}

    app = FastAPI(
        title="siren-recommender",
        version=RELEASE,
        description=DESCRIPTION,
        lifespan=lifespan,
        responses=ERRORS,
        redirect_slashes=False,
        openapi_url=None,  # `docs` serves it
        # Its spans and logs would hold ids, and looking for a collector slows every request.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        generate_unique_id_function=lambda route: route.name,
    )
    for kind in (SirenError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, problems.handle)
    app.add_middleware(Gateway, settings, keys)
    declared = DeclaredQueries()
    lists.add_query_routes(app.router)  # first, since routes are tried in order
    for routes in ROUTES:
        app.include_router(routes.router, dependencies=[Depends(declared)])
    app.include_router(health.open_router)
    console.mount(app)
    declared.read(docs.mount(app))
    return app


def worker_app() -> FastAPI:
    """What each process of `siren serve` runs."""
    start_logging()
    app = create_app(load_settings())
    # Collections then skip all that the imports made, which would stall requests for 50 ms.
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    # The loop lets go of the interpreter at each system call, and a busy background thread would
    # then keep it for 5 ms.
    sys.setswitchinterval(0.0002)
    memory.tune_allocator()
    return app
