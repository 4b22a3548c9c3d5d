"""Runs as operators see them, in `siren models list` and the admin routes."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from siren_model.bundle.fitted import Validation
from siren_service.store import runs as stored
from siren_service.store.sql import to_datetime
from siren_service.store.state import read_state


class Run(BaseModel):
    version: str = Field(examples=["20270102-030000-9f86d081"])
    started_at: datetime
    seconds: float | None
    trigger: str = Field(examples=["schedule"])
    recipe: str = Field(examples=["live"])
    outcome: stored.Outcome
    reason: str
    has_bundle: bool = Field(description="Whether it can be activated.")
    has_served: bool
    counts: dict[str, int] | None = Field(description="The users, items and ratings it learnt.")
    validation: Validation | None

    @classmethod
    def of(cls, run: stored.Run) -> Self:
        summary = {name: (run.summary or {}).get(name) for name in ("counts", "validation")}
        more = {"started_at": to_datetime(run.started_at), "has_served": bool(run.activated_at)}
        return cls.model_validate(run._asdict() | summary | more)


class Registry(BaseModel):
    active: str | None
    held: bool = Field(description="Retrains leave the active model alone until it is released.")
    runs: list[Run] = Field(description="The newest first.")

    @classmethod
    def read(cls, connection: Connection, limit: int = 50) -> Self:
        state, found = read_state(connection), stored.find_runs(connection, limit=limit)
        return cls(active=state.active_model, held=state.held, runs=list(map(Run.of, found)))
