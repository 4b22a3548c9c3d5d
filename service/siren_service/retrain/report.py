"""Runs as operators see them, in `siren models list` and the admin routes."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from siren_model.bundle.fitted import Validation
from siren_service.retrain.bundles import Bundles
from siren_service.store import runs as stored
from siren_service.store.sql import to_datetime
from siren_service.store.status import Status

OVERRIDDEN = "the gate was overridden"  # how such a run's reason starts


class Run(BaseModel):
    version: str = Field(examples=["20270102-030000-9f86d081"])
    started_at: datetime
    seconds: float | None
    trigger: str = Field(examples=["schedule"])
    recipe: str = Field(examples=["live"])
    arm: str | None = Field(description='"experiment/arm", or null for the site\'s own model.')
    outcome: stored.Outcome
    reason: str
    has_bundle: bool = Field(description="Whether it can be activated.")
    has_served: bool
    overruled: bool = Field(description="The gate objected, and it has served all the same.")
    rolled_back: bool
    would_hold: bool = Field(description="Activating it starts a hold; otherwise that ends one.")
    counts: dict[str, int] | None = Field(description="The users, items, ratings and events.")
    validation: Validation | None

    @classmethod
    def of(cls, run: stored.Run, newest_passed: int = 0) -> Self:
        summary = {name: (run.summary or {}).get(name) for name in ("counts", "validation")}
        objected = run.outcome == "refused" or run.reason.startswith(OVERRIDDEN)
        more = {
            "started_at": to_datetime(run.started_at),
            "has_served": bool(run.activated_at),
            "overruled": objected and bool(run.activated_at),
            "would_hold": run.number < newest_passed,
        }
        return cls.model_validate(run._asdict() | summary | more)


class Registry(BaseModel):
    active: str | None
    held: bool = Field(description="Retrains leave the active model alone until it is released.")
    active_run: Run | None = Field(description="Given even if it is too old to be in `runs`.")
    rollback_to: Run | None = Field(description="The model that a rollback would serve.")
    adopted_options: list[str] = Field(description="From an adopted arm, for later retrains.")
    warnings: list[str]
    runs: list[Run] = Field(description="The newest first.")

    @classmethod
    def read(cls, connection: Connection, status: Status, bundles: Bundles, limit: int) -> Self:
        active, newest_passed = status.active, stored.newest_passed(connection)
        earlier = stored.earlier_models(connection)
        rollback_to = next((run for run in earlier if not bundles.is_missing(run.version)), None)
        return cls(
            active=active.version if active else None,
            held=status.held,
            active_run=Run.of(active, newest_passed) if active else None,
            rollback_to=Run.of(rollback_to, newest_passed) if rollback_to else None,
            adopted_options=active.overriding_options if active else [],
            warnings=status.retrain_warnings,
            runs=[Run.of(run, newest_passed) for run in stored.find_runs(connection, limit=limit)],
        )
