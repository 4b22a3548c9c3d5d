"""Posted ratings. Requests that wait together share one commit."""

import asyncio
from collections.abc import Sequence

from sqlalchemy import Connection

from siren_service import limits
from siren_service.errors import FieldError
from siren_service.serving.batcher import Batcher
from siren_service.serving.worker import Worker
from siren_service.store.ratings import Rating, post_ratings
from siren_service.store.state import read_state


class Intake:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._requests: Batcher[list[Rating], None] = Batcher(self._commit, capacity=limits.BATCH)

    def store(self, ratings: list[Rating]) -> asyncio.Future[None]:
        """Done when all are committed. If one is outside the scale, none is stored."""
        return self._requests.submit(ratings, len(ratings))

    async def _commit(self, requests: list[list[Rating]]) -> Sequence[FieldError | None]:
        return await self._worker.database.write(self._write, requests)

    def _write(
        self, connection: Connection, requests: list[list[Rating]]
    ) -> list[FieldError | None]:
        bounds = self._worker.settings.bounds(read_state(connection).scale)
        refusals = [
            outside([each.rating for each in request], *bounds, "{}." * (len(request) > 1))
            for request in requests
        ]
        accepted = [
            rating
            for request, refusal in zip(requests, refusals, strict=True)
            if refusal is None
            for rating in request
        ]
        if accepted:
            post_ratings(connection, accepted)
        return refusals


def outside(values: list[float], low: float, high: float, place: str) -> FieldError | None:
    """`place` goes before the field's name, with `{}` for the position in the list."""
    for at, value in enumerate(values):
        if not low <= value <= high:
            field = place.format(at) + "rating"
            return FieldError(field, f"{value:g} is outside the scale of {low:g} to {high:g}")
    return None
