"""The registry's routes, all under the admin key."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from siren_model.fitting import describe_exit
from siren_model.ranking.options import Id
from siren_model.settings import Recipe
from siren_service.api.access import require_admin
from siren_service.api.context import Context, PathId, Services
from siren_service.errors import DatabaseDown, RetrainRunning, Unavailable
from siren_service.retrain import registry
from siren_service.retrain.bundles import Bundles
from siren_service.retrain.child import start_training
from siren_service.retrain.lock import is_retraining
from siren_service.retrain.report import Registry, Run
from siren_service.store import runs
from siren_service.store.database import open_database
from siren_service.store.status import read_status

START_SECONDS = 30

router = APIRouter(prefix="/models", tags=["models"], dependencies=[Depends(require_admin)])


class RetrainOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    recipe: Recipe | None = None
    force: bool = Field(default=False, description="Train even if nothing has changed.")
    cold: bool = Field(default=False, description="From scratch, with no warm start.")
    override_gate: bool = Field(default=False, description="Publish even if the gate objects.")

    def flags(self) -> list[str]:
        """For `siren train`."""
        wanted = {
            f"--recipe={self.recipe}": self.recipe,
            "--force": self.force,
            "--cold": self.cold,
            "--override-gate": self.override_gate,
        }
        return [flag for flag, value in wanted.items() if value]


class RollbackOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    to: Id | None = Field(default=None, description="409 unless it is still `rollback_to`.")


@router.get("")
async def list_models(
    services: Context, limit: Annotated[int, Query(ge=1, le=1000)] = 50
) -> Registry:
    """Every run, the newest first."""
    worker = services.worker
    if await worker.database.read(runs.is_any_running):
        with suppress(Unavailable):  # the list can be read where nothing can be written
            await worker.database.write(runs.fail_dead_runs)
    return await worker.database.scan(_registry, worker.bundles, limit, worker.version)


def _registry(connection: Connection, bundles: Bundles, limit: int, served: str | None) -> Registry:
    status = read_status(connection)
    found = Registry.read(connection, status, bundles, limit)
    found.warnings += status.serving_warnings(served)
    return found


@router.post("/retrain", status_code=202)
async def retrain(services: Context, options: RetrainOptions | None = None) -> Run:
    """Start `siren train` beside this worker, and answer with its run. Follow it in the list."""
    options, database = options or RetrainOptions(), services.worker.database
    services.worker.settings.training(options.recipe)
    if await _operate(services, is_retraining):
        raise RetrainRunning
    before = await database.read(runs.last_run)
    child = start_training("api", *options.flags())
    threading.Thread(target=child.wait, daemon=True).start()  # leaves no zombie
    for _ in range(10 * START_SECONDS):
        status, run = child.poll(), await database.read(runs.last_run)
        if run and (not before or run.number > before.number):
            return Run.of(run)
        if status is not None:
            if await _operate(services, is_retraining):
                raise RetrainRunning
            raise Unavailable(f"the retrain {describe_exit(status)}: see the server's log")
        await asyncio.sleep(0.1)
    child.terminate()
    raise Unavailable(f"the retrain did not start within {START_SECONDS} seconds")


@router.post("/rollback")
async def roll_back(services: Context, options: RollbackOptions | None = None) -> Registry:
    """Serve the model that served before the active one, and hold it."""
    await _operate(services, registry.roll_back, services.worker.bundles, options and options.to)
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
