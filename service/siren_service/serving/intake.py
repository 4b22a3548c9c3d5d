"""Posted ratings and events. Requests that wait together share one commit.

A lock that keeps one request waiting must not keep the others. Once a shared commit has met a
lock, the next ones leave out the users who are locked, whose requests come back a little later.
If the lock is on something else, each request of that commit goes on alone.
"""

import asyncio
import math
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from siren_service.errors import FieldError
from siren_service.serving.batcher import Batcher
from siren_service.serving.worker import Worker
from siren_service.store import kinds
from siren_service.store.async_database import PATIENCE_SECONDS
from siren_service.store.changes import RATING
from siren_service.store.events import Event, post_events
from siren_service.store.failures import Locked
from siren_service.store.ratings import Rating, post_ratings
from siren_service.store.results_queue import NewFeedback, queue_feedback
from siren_service.store.state import read_state
from siren_service.store.users import locked_by_others

SKIPPING_SECONDS = 5.0
RETRY_SECONDS = 0.03
LARGE_POST = 1_000  # entries. A larger one has a commit of its own


class Post(NamedTuple):
    ratings: Sequence[Rating]
    events: Sequence[Event]

    @property
    def user_ids(self) -> set[str]:
        return {each.user_id for each in self.ratings} | {each.user_id for each in self.events}


class _TryAgain(Locked):
    """The request can join a later commit."""


class Intake:
    def __init__(self, worker: Worker) -> None:
        self._database, self._settings = worker.database, worker.settings
        # Apart, because a commit must lock all its items before any of its users.
        self._ratings: Batcher[Post, None] = Batcher(self._commit, capacity=LARGE_POST)
        self._events: Batcher[Post, None] = Batcher(self._commit, capacity=LARGE_POST)
        self._skipping_until = -math.inf

    async def store_ratings(self, ratings: Sequence[Rating]) -> None:
        """Returns when all are committed. If one is outside the scale, none is stored."""
        await self._store(self._ratings, Post(ratings, ()))

    async def store_events(self, events: Sequence[Event]) -> None:
        """Returns when all are committed."""
        await self._store(self._events, Post((), events))

    async def _store(self, batcher: Batcher[Post, None], post: Post) -> None:
        deadline, size = time.monotonic() + PATIENCE_SECONDS, len(post.ratings) + len(post.events)
        while size <= LARGE_POST:
            try:
                await batcher.submit(post, size)
                return
            except _TryAgain:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(RETRY_SECONDS)
            except Locked:
                break
        alone = partial(self._write, [post], False)
        if size > LARGE_POST:
            (refusal,) = await self._database.write_long(alone)
        else:
            (refusal,) = await self._database.write_by(deadline, alone)
        if refusal:
            raise refusal

    async def _commit(self, posts: list[Post]) -> Sequence[Exception | None]:
        is_postgres = self._database.is_postgres
        skipping = is_postgres and time.monotonic() < self._skipping_until
        try:
            return await self._database.write_batch(partial(self._write, posts, skipping))
        except Locked:
            self._skipping_until = time.monotonic() + SKIPPING_SECONDS
            # SQLite has one lock for everything, so a request gains nothing by going alone.
            return [Locked() if skipping else _TryAgain() for _ in posts]

    def _write(
        self, posts: list[Post], skipping: bool, connection: Connection
    ) -> list[Exception | None]:
        refusals: list[Exception | None] = [None] * len(posts)
        if any(post.ratings for post in posts):
            low, high = self._settings.bounds(read_state(connection).scale)
            refusals = [
                outside([each.rating for each in ratings], low, high, _place(len(ratings)))
                for ratings, _ in posts
            ]
        if skipping:
            locked = locked_by_others(connection, set().union(*(post.user_ids for post in posts)))
            for at, post in enumerate(posts):
                if post.user_ids & locked:
                    refusals[at] = refusals[at] or _TryAgain()
        accepted = [post for post, refusal in zip(posts, refusals, strict=True) if not refusal]
        stored = self._store_all(connection, accepted)
        if self._settings.impressions:
            queue_feedback(connection, stored)
        return refusals

    def _store_all(self, connection: Connection, posts: list[Post]) -> list[NewFeedback]:
        if ratings := [rating for post in posts for rating in post.ratings]:
            return [
                NewFeedback(user_id, item_id, RATING, at or 0, rating, list_id)
                for user_id, item_id, rating, at, list_id in post_ratings(connection, ratings)
            ]
        if events := [event for post in posts for event in post.events]:
            kinds.remember(connection, self._settings.kinds, (event.kind for event in events))
            return [
                NewFeedback(user_id, item_id, kind, at or 0, value, list_id)
                for user_id, item_id, kind, at, _, value, _, list_id in post_events(
                    connection, events
                )
            ]
        return []


def _place(entries: int) -> str:
    return "{}." if entries > 1 else ""


def outside(values: list[float], low: float, high: float, place: str) -> FieldError | None:
    """`place` goes before the field's name, with `{}` for the position in the list."""
    for at, value in enumerate(values):
        if not low <= value <= high:
            field = place.format(at) + "rating"
            return FieldError(field, f"{value:g} is outside the scale of {low:g} to {high:g}")
    return None
