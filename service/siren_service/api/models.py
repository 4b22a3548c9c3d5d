"""The registry's routes, all under the admin key."""

import asyncio
import threading
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, ConfigDict, Field

from siren_model.settings import Recipe
from siren_service.api.access import require_admin
from siren_service.api.context import Context, PathId, Services
from siren_service.errors import DatabaseDown, RetrainRunning
from siren_service.retrain import registry
from siren_service.retrain.child import start_training
from siren_service.retrain.report import Registry, Run
from siren_service.store import runs
from siren_service.store.database import Database, open_database

START_SECONDS = 30

router = APIRouter(prefix="/models", tags=["models"], dependencies=[Depends(require_admin)])


class RetrainOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    recipe: Recipe | None = None
    force: bool = Field(default=False, description="Train even if nothing has changed.")
    cold: bool = Field(default=False, description="From scratch, with no warm start.")
    override_gate: bool = Field(default=False, description="Publish even if the gate objects.")


@router.get("")
async def list_models(
    services: Context, limit: Annotated[int, Query(ge=1, le=1000)] = 50
) -> Registry:
    """Every run, the newest first."""
    return await services.worker.database.read(Registry.read, limit)


@router.post("/retrain", status_code=202)
async def retrain(services: Context, options: RetrainOptions | None = None) -> Run:
    """Start `siren train` beside this worker, and answer with its run. Follow it in the list."""
    options, database = options or RetrainOptions(), services.worker.database
    if await _operate(services, Database.is_retraining):
        raise RetrainRunning
    flags = ["--force"] * options.force + ["--cold"] * options.cold
    flags += ["--override-gate"] * options.override_gate
    before = max((run.number for run in await database.read(runs.find_runs, limit=1)), default=0)
    child = start_training("api", *flags, *[f"--recipe={options.recipe}"] * bool(options.recipe))
    threading.Thread(target=child.wait, daemon=True).start()  # leaves no zombie
    for _ in range(10 * START_SECONDS):
        has_ended = child.poll() is not None
        for run in await database.read(runs.find_runs, limit=1):
            if run.number > before:
                return Run.of(run)
        if has_ended:
            break
        await asyncio.sleep(0.1)
    raise RetrainRunning


@router.post("/rollback")
async def roll_back(services: Context) -> Registry:
    """Serve the model before the active one, and hold it."""
    await _operate(services, registry.roll_back, services.worker.bundles)
    return await list_models(services)


@router.post("/release")
async def release(services: Context) -> Registry:
    """End a hold, so that the next retrain replaces the active model."""
    await services.worker.database.write(runs.release_hold)
    return await list_models(services)


@router.post("/{version:id}/activate")
async def activate(version: PathId, services: Context) -> Registry:
    """Serve any kept model, also one that the gate refused. Any but the newest is held."""
    await _operate(services, registry.activate, services.worker.bundles, version)
    return await list_models(services)


async def _operate(services: Services, operation: Callable[..., Any], *arguments: Any) -> Any:
    """As the command line does it, in a thread, since checking a bundle takes a while."""

    def run() -> Any:
        with open_database(services.worker.settings) as database:
            return operation(database, *arguments)

    if not services.worker.database.is_up:
        raise DatabaseDown
    return await asyncio.to_thread(run)
