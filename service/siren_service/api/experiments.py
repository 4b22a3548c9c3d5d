"""A/B tests. Reading them takes the API key, and changing them the admin key."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Response
from pydantic import BaseModel, ConfigDict, Field

from siren_service.api.access import require_admin
from siren_service.api.context import Context, Services
from siren_service.results import lifecycle
from siren_service.results.plans import Label, Plan
from siren_service.results.standings import Standing, Standings

router = APIRouter(prefix="/experiments", tags=["experiments"])
ADMIN = [Depends(require_admin)]
ExperimentName = Annotated[Label, Path(examples=["home-vs-trending"])]


class Adoption(BaseModel):
    model_config = ConfigDict(extra="forbid")

    arm: Label | None = Field(default=None, description="The winner by default.")


@router.get("")
async def list_experiments(services: Context) -> Standings:
    """The newest first."""
    return await services.worker.database.scan(Standings.read)


@router.get("/{name}")
async def get_experiment(name: ExperimentName, services: Context) -> Standing:
    """Each arm's rate and lift. The intervals stay valid however often you look."""
    return await services.worker.database.scan(Standing.read, name)


@router.put("/{name}", dependencies=ADMIN)
async def start_experiment(name: ExperimentName, plan: Plan, services: Context) -> Standing:
    """Split the users among the arms. Every worker follows within a second."""
    worker = services.worker
    await worker.database.write(lifecycle.start, worker.settings, name, plan)
    return await _changed(name, services)


@router.post("/{name}/stop", dependencies=ADMIN)
async def stop_experiment(name: ExperimentName, services: Context) -> Standing:
    """Give everybody the ordinary lists again, and keep the result."""
    await services.worker.database.write(lifecycle.stop, name)
    return await _changed(name, services)


@router.post("/{name}/adopt", dependencies=ADMIN)
async def adopt_arm(
    name: ExperimentName, services: Context, adoption: Adoption | None = None
) -> Standing:
    """Stop the experiment, and give everybody one arm's placement, source and model."""
    await services.worker.database.write(lifecycle.adopt, name, adoption.arm if adoption else None)
    return await _changed(name, services)


@router.delete("/{name}", dependencies=ADMIN, status_code=204, response_class=Response)
async def delete_experiment(name: ExperimentName, services: Context) -> None:
    """Remove it with its result, running or not."""
    await services.worker.database.write(lifecycle.delete, name)
    await services.worker.tracker.poll()


async def _changed(name: str, services: Services) -> Standing:
    await services.worker.tracker.poll()  # so that this worker's very next list follows the change
    return await get_experiment(name, services)
