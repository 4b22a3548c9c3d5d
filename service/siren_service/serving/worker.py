"""What one API process holds, and how it follows the database in the background."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import numpy as np

from siren_model.bundle.model import Model
from siren_model.data.scale import Scale
from siren_model.errors import BundleError
from siren_service.errors import DatabaseDown
from siren_service.logs import log
from siren_service.retrain.bundles import Bundles
from siren_service.serving.cache import ListCache
from siren_service.serving.pacing import Pacer
from siren_service.serving.state import UNKNOWN_USER, CatalogueReplaced, Profile, ServingState
from siren_service.settings import ServiceSettings
from siren_service.store import runs, trending
from siren_service.store.async_database import AsyncDatabase
from siren_service.store.sql import MICROSECONDS
from siren_service.store.state import read_state
from siren_service.store.users import StoredUser

POLL_SECONDS = 0.5
RELOAD_SECONDS = 5.0  # between tries at a bundle that did not load
IDS_PER_STEP = 5_000  # looked up between two turns of the event loop
TRENDING_LAG_SECONDS = 30.0
TRENDING_REST = 50  # times as long as a snapshot took, so that it costs 2% of a core


class View(NamedTuple):
    """What a request is answered from. With the database down, everyone is a stranger."""

    shelf: ServingState
    profiles: dict[str, Profile]
    degraded: bool


class Worker:
    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        self.database = AsyncDatabase(settings)
        self.cache = ListCache(settings)
        self.pacer = Pacer()
        self.bundles = Bundles(settings)
        self.shelf = self._empty_shelf(None, None)
        self.ready = False
        self.stored_scale: Scale | None = None
        self._swapping = asyncio.Lock()
        self._unloadable: tuple[str | None, float] = (None, 0.0)

    @property
    def version(self) -> str | None:
        """Of the model that this worker serves."""
        return self.shelf.version

    async def view(self, user_ids: Iterable[str] = ()) -> View:
        """These users' current ratings and the current catalogue, from one query."""
        shelf = self.shelf
        held = {user_id: shelf.profiles.get(user_id, UNKNOWN_USER) for user_id in user_ids}
        try:
            known = {user_id: profile.revision for user_id, profile in held.items()}
            catalogue_revision, stored = await self.database.read_users(known)
            try:
                await shelf.catch_up(catalogue_revision)
            except CatalogueReplaced:
                await self._restock(shelf)
                return await self.view(held)
        except DatabaseDown:
            return View(shelf, dict.fromkeys(held, UNKNOWN_USER), degraded=True)
        for user_id, profile in held.items():
            user = stored.get(user_id)
            if user is None and profile is not UNKNOWN_USER:
                shelf.profiles.pop(user_id, None)
                held[user_id] = UNKNOWN_USER
            elif user and user.revision != profile.revision:
                held[user_id] = profile = _profile(shelf, user)
                with suppress(ValueError):  # larger than the whole cache
                    shelf.profiles[user_id] = profile
        return View(shelf, held, degraded=False)

    @asynccontextmanager
    async def running(self, *chores: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
        """Loads the active model, then keeps everything current, and `chores` done."""
        await _attempt(self.follow_model)
        if not self.shelf.trending_revision:
            await _attempt(self.compute_trending)
        duties = (self.database.probe, self.cache.probe, self.follow_model, self.compute_trending)
        tasks = [asyncio.create_task(_repeat(duty)) for duty in (*duties, *chores)]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self.close()

    async def close(self) -> None:
        await self.cache.close()
        await self.database.close()

    async def follow_model(self) -> None:
        state = await self.database.read(read_state)
        self.stored_scale = state.scale
        if state.active_model != self.shelf.version:
            await self._swap(state.active_model)
        shelf = self.shelf
        try:
            await shelf.catch_up(state.catalogue_revision)  # for a later outage, if nothing else
        except CatalogueReplaced:
            await self._restock(shelf)
        if state.trending_revision != self.shelf.trending_revision:
            await self._read_trending(self.shelf)
        self.ready = True

    async def compute_trending(self, *, now: bool = False) -> None:
        """Replace the shared snapshot if it is due and ratings have changed."""
        if not now and not await self.database.read(trending.is_due):
            return
        started = time.monotonic()
        basis = await self.database.scan(trending.new_basis, self.settings)
        if basis and (now or await self.database.write(trending.claim, TRENDING_LAG_SECONDS)):
            snapshot = await self.database.scan(trending.compute_trending, self.settings)
            rest = min(TRENDING_REST * (time.monotonic() - started), TRENDING_LAG_SECONDS)
            await self.database.write(trending.store_trending, *snapshot, basis, rest)
            await self._read_trending(self.shelf)
        elif self.shelf.trending_revision and not now:
            await asyncio.sleep(min(TRENDING_REST * (time.monotonic() - started), 10))

    async def _swap(self, version: str | None) -> None:
        failed, when = self._unloadable
        if version and version == failed and time.monotonic() - when < RELOAD_SECONDS:
            return
        choices = [version]
        if self.shelf.model is None:
            choices += [run.version for run in await self.database.read(runs.earlier_models)]
        for choice in choices:
            try:
                model = await asyncio.to_thread(self.bundles.load, choice) if choice else None
            except BundleError as error:
                if version != failed:
                    log.error("model %s is not served: %s", choice, error)
                self._unloadable = (version, time.monotonic())
                continue
            async with self._swapping:
                self.shelf = await self._stocked_shelf(choice, model)
            log.info("serving model %s", choice)
            if self.settings.model_url:
                unwanted = await self.database.read(runs.discarded, self.bundles.versions())
                await asyncio.to_thread(self.bundles.delete, unwanted)
            return

    async def _restock(self, stale: ServingState) -> None:
        async with self._swapping:
            if self.shelf is stale:
                self.shelf = await self._stocked_shelf(stale.version, stale.model)

    def _empty_shelf(self, version: str | None, model: Model | None) -> ServingState:
        return ServingState(self.database, version, model, self.settings.cache_mb * 2**20 * 2 // 3)

    async def _stocked_shelf(self, version: str | None, model: Model | None) -> ServingState:
        shelf = self._empty_shelf(version, model)
        await shelf.catch_up()
        await self._read_trending(shelf)
        return shelf

    async def _read_trending(self, shelf: ServingState) -> None:
        snapshot = await self.database.read(trending.read_trending)
        positions = np.empty(len(snapshot.item_ids), np.int64)
        for start in range(0, len(positions), IDS_PER_STEP):
            step = slice(start, start + IDS_PER_STEP)
            positions[step] = shelf.add(snapshot.item_ids[step])
            await asyncio.sleep(0)
        shelf.set_trending(snapshot, positions)


def _profile(shelf: ServingState, user: StoredUser) -> Profile:
    values, times = np.array(user.values, np.float64), np.array(user.times, np.float64)
    rated = shelf.add(user.item_ids)
    return shelf.profile(user.key, user.revision, rated, values, times / MICROSECONDS)


async def _attempt(duty: Callable[[], Awaitable[object]]) -> None:
    try:
        await duty()
    except DatabaseDown:
        pass  # the probe has logged it
    except Exception:
        log.exception("a background task failed, and will run again")


async def _repeat(duty: Callable[[], Awaitable[object]]) -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS)
        await _attempt(duty)
