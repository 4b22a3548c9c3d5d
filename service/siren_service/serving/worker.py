"""What one API process holds, and how it follows the database in the background."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager

from siren_model.bundle.model import Model
from siren_model.data.interactions import NO_RATINGS
from siren_model.data.scale import Scale
from siren_model.errors import BundleError
from siren_model.ranking.scorer import Scorer
from siren_service.errors import Unavailable
from siren_service.logs import log
from siren_service.results.tracker import Tracker
from siren_service.retrain.bundles import Bundles
from siren_service.serving.cache import ListCache
from siren_service.serving.catalogue import CatalogueReplaced, LiveCatalogue
from siren_service.serving.pacing import Pacer
from siren_service.serving.popularity import Upkeep
from siren_service.serving.state import ServingState
from siren_service.settings import ServiceSettings
from siren_service.store import runs
from siren_service.store.arm_models import arm_versions
from siren_service.store.async_database import AsyncDatabase
from siren_service.store.scale import scale_in_force
from siren_service.store.state import read_state

SITE = ""  # stands for the site's own model, among the names of arms' models
POLL_SECONDS = 0.5
RELOAD_SECONDS = 5.0  # between tries at a bundle that did not load

type Duty = Callable[[], Awaitable[object]]


class Worker:
    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        self.database = AsyncDatabase(settings)
        self.cache = ListCache(settings)
        self.bundles = Bundles(settings)
        self.tracker = Tracker(settings, self.database)
        self.pacer = Pacer()
        self.stored_scale: Scale | None = None
        self._inferred_scale: Scale | None = None  # from the ratings, where none is stated
        # By name. It is replaced and never changed, so a request can keep the ones it began with.
        self.states: Mapping[str, ServingState] = {SITE: self._empty_state(None, None)}
        self.ready = False
        self.active_version: str | None = None  # not `version` if its bundle does not load
        self._failed_at: dict[str, float] = {}  # by version

    @property
    def state(self) -> ServingState:
        return self.states[SITE]

    @property
    def version(self) -> str | None:
        """Of the model that this worker serves."""
        return self.state.version

    async def current_catalogue(self) -> LiveCatalogue:
        """In an outage, the last that was known."""
        state = self.state
        await state.view(())
        return state.catalogue

    @asynccontextmanager
    async def running(self, *chores: Duty) -> AsyncIterator[None]:
        """Loads the active model, then keeps everything current, and `chores` done."""
        upkeep = Upkeep(self.database, self.settings)
        await _attempt(upkeep.start)
        await _attempt(self.follow_models)
        duties = (
            *(self.database.probe, self.cache.probe, upkeep.run, self._fail_dead_runs),
            *(self.follow_models, self.follow_counts, self._follow_texts, *chores),
        )
        tasks = [asyncio.create_task(_repeat(duty)) for duty in duties]
        try:
            async with self.tracker.running():
                yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            upkeep.close()
            await self.close()

    async def close(self) -> None:
        await self.cache.close()
        await self.database.close()

    async def follow_models(self) -> None:
        """Serve the models that the store names, each with the current catalogue."""
        stored = await self.database.read(read_state)
        self.stored_scale, self.active_version = stored.scale, stored.active_model
        if not (stored.scale or self.settings.scale):
            self._inferred_scale = await self.database.read(scale_in_force, self.settings)
        arms = await self.database.read(arm_versions)
        wanted = {SITE: stored.active_model} | {name: each for name, each in arms.items() if each}
        self.states = {name: state for name, state in self.states.items() if name in wanted}
        for name, version in wanted.items():
            try:
                if name not in self.states or self.states[name].version != version:
                    await self._swap(name, version)
                if state := self.states.get(name):
                    await state.catalogue.catch_up(stored.catalogue_revision)
                    if state.scale != self._scale_for(state.scorer.model):
                        await self._serve(
                            name, self._state(state.version, state.scorer, state.catalogue)
                        )
            except CatalogueReplaced:
                for each, state in self.states.items():
                    await self._serve(each, self._empty_state(state.version, state.scorer.model))
        if not self.ready:
            await self._follow_texts()
            await self.follow_counts()
            self.ready = True

    async def follow_counts(self) -> None:
        for state in self.states.values():
            await state.counts.follow()

    async def _follow_texts(self) -> None:
        for state in self.states.values():
            await state.catalogue.describe_all()

    async def _swap(self, name: str, version: str | None) -> None:
        choices = [version]
        if name == SITE and self.state.scorer.model is None:
            choices += [run.version for run in await self.database.read(runs.earlier_models)]
        for choice in choices:
            model = await self._load(choice) if choice else None
            if model or not choice:
                await self._serve(name, await self._next_state(choice, model))
                log.info("serving model %s%s", choice, f" to the arm {name}" if name else "")
                if self.settings.model_url:
                    unwanted = await self.database.read(runs.discarded, self.bundles.versions())
                    await asyncio.to_thread(self.bundles.delete, unwanted)
                return

    async def _load(self, version: str) -> Model | None:
        failed_at = self._failed_at.get(version)
        if failed_at and time.monotonic() - failed_at < RELOAD_SECONDS:
            return None
        try:
            return await asyncio.to_thread(self.bundles.load, version)
        except BundleError as error:
            if not failed_at:
                log.error("model %s is not served: %s", version, error)
            self._failed_at[version] = time.monotonic()
            return None

    async def _serve(self, name: str, state: ServingState) -> None:
        """Requests get the new state only when it is complete."""
        await state.catalogue.catch_up()
        await state.catalogue.describe_all()
        await state.counts.follow()
        self.states = {**self.states, name: state}

    async def _next_state(self, version: str | None, model: Model | None) -> ServingState:
        """With a copy of the catalogue that is in memory, which is quicker than reading it."""
        scorer = Scorer(model)
        catalogue = await self.state.catalogue.for_scorer(scorer)
        return self._state(version, scorer, catalogue)

    def _empty_state(self, version: str | None, model: Model | None) -> ServingState:
        scorer = Scorer(model)
        catalogue = LiveCatalogue(self.database, scorer, self.pacer)
        return self._state(version, scorer, catalogue)

    def _state(self, version: str | None, scorer: Scorer, catalogue: LiveCatalogue) -> ServingState:
        scale = self._scale_for(scorer.model)
        return ServingState(self.database, self.settings, version, scorer, catalogue, scale)

    def _scale_for(self, model: Model | None) -> Scale:
        """What ratings mean now. A model that has learnt only events knows no scale."""
        if self.stored_scale or self.settings.scale:
            return self.settings.resolve_scale(self.stored_scale, {})
        if model and model.bundle.manifest["counts"]["ratings"]:
            return model.scale
        return self._inferred_scale or NO_RATINGS

    async def _fail_dead_runs(self) -> None:
        if await self.database.read(runs.is_any_running):
            await self.database.write(runs.fail_dead_runs)


async def _attempt(duty: Duty) -> None:
    try:
        await duty()
    except Unavailable:
        pass  # the database's probe has logged it
    except Exception:
        log.exception("a background task failed, and will run again")


async def _repeat(duty: Duty) -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS)
        await _attempt(duty)
