"""The way of every list of items: the arm, the user, the placement, the cache, `rank`, the log.

Requests that wait together share one query and one matrix product. A list that would hold that
batch up leaves it, and is finished by its own request.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext

from siren_model.ranking.options import OptionError
from siren_model.ranking.request import check
from siren_service import metrics
from siren_service.errors import FieldError
from siren_service.logs import log
from siren_service.serving.batcher import Batcher
from siren_service.serving.jobs import SHORT_LIST, Job
from siren_service.serving.options import ServedOptions
from siren_service.serving.ranker import Ranker
from siren_service.serving.requests import Answer, ListRequest
from siren_service.serving.state import ServingState
from siren_service.serving.worker import SITE, Worker

USERS_PER_STEP, ITEMS_PER_STEP = 32, 2_000  # of a request for many users' lists
LONG_LISTS_AT_ONCE = 2  # each holds megabytes while it is made

type Refusal = FieldError | OptionError


class Lists:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self.ranker = Ranker(worker)
        self._waiting = Batcher(self._make_together)
        self._long_lists = asyncio.Semaphore(LONG_LISTS_AT_ONCE)

    async def one(self, request: ListRequest) -> Answer:
        job = self.job(request, self._worker.states)
        await self._waiting.submit(job)
        if job.listing is None:
            async with self._turn_for([job]):
                await self.ranker.make([job])
            self._keep(job)
        if job.options.k > SHORT_LIST:
            await self._worker.pacer.step()  # for writing it out
        return self.answer(job)

    async def many(
        self, user_ids: Sequence[str], options: ServedOptions
    ) -> AsyncIterator[list[Answer]]:
        """In order, a few at a time, from the models that are served when it starts."""
        states, start = self._worker.states, 0
        step = 1 if options.placement else _users_per_step(options.k)
        while some := user_ids[start : start + step]:
            await self._worker.pacer.step()
            jobs = [self.job(ListRequest(options, u, track=options.track), states) for u in some]
            for refusal in await self.settle(jobs):
                if refusal:
                    raise refusal
            for group in by_state(await self._not_cached(jobs)):
                async with self._turn_for(group):
                    await self.ranker.make(group)
                    await self._worker.pacer.step()  # for keeping them, and writing them out
                for job in group:
                    self._keep(job)
            start, step = start + step, _users_per_step(max(job.options.k for job in jobs))
            yield list(map(self.answer, jobs))

    def job(self, request: ListRequest, states: Mapping[str, ServingState]) -> Job:
        arm = None
        if request.track and request.user_id:
            arm = self._worker.tracker.assign(request.user_id, request.options.placement, states)
        return Job(request, arm, states[(arm and arm.arm_model) or SITE])

    async def settle(self, jobs: Sequence[Job]) -> list[Refusal | None]:
        """Read the users and catch up with the catalogue. Gives what is wrong with each job."""
        views = {}
        for group in by_state(jobs):
            state = group[0].state
            views[state] = await state.view(job.request.user_id for job in group)
        refusals: list[Refusal | None] = []
        kinds = self._worker.settings.kinds
        for job in jobs:
            try:
                job.settle(views[job.state])
                check(job.options, job.state.catalogue.columns.types, kinds)
                refusals.append(None)
            except (FieldError, OptionError) as refusal:
                refusals.append(refusal)
        return refusals

    def answer(self, job: Job) -> Answer:
        request, version = job.request, job.state.version
        listing, list_id = job.listing, None
        assert listing
        metrics.count_list(listing.source == "trending", job.degraded)
        if request.track:
            list_id = self._worker.tracker.log(
                request.user_id,
                request.options.placement or "",
                version or "",
                listing.source,
                listing.item_ids,
                listing.new_items,
                job.arm,
            )
        return Answer(listing, version, job.degraded, list_id, job.arm)

    def _turn_for(self, jobs: Sequence[Job]) -> AbstractAsyncContextManager[None]:
        is_long = any(job.options.k > SHORT_LIST for job in jobs)
        return self._long_lists if is_long else nullcontext()

    async def _make_together(self, jobs: list[Job]) -> list[Refusal | None]:
        refusals = await self.settle(jobs)
        sound = [job for job, refusal in zip(jobs, refusals, strict=True) if refusal is None]
        for group in by_state(await self._not_cached(sound)):
            quick = [job for job in group if job.is_plain]
            try:
                if quick:
                    await self.ranker.make_plain(quick)
            except Exception:
                log.exception("lists failed together, so each is made on its own")
                for job in quick:
                    job.listing = None
            for job in quick:
                self._keep(job)
        return refusals

    async def _not_cached(self, jobs: list[Job]) -> list[Job]:
        """Gives the others their lists."""
        keyed, hits = [job for job in jobs if job.key], 0
        entries = await self._worker.cache.get([job.key for job in keyed])
        for job, entry in zip(keyed, entries, strict=True):
            if entry:
                job.listing, hits = entry, hits + 1
        metrics.count_cache(hits=hits, misses=len(keyed) - hits)
        return [job for job in jobs if job.listing is None]

    def _keep(self, job: Job) -> None:
        """Unless something that the list depends on changed while it was made."""
        if job.listing and job.key and job.key == job.current_key():
            self._worker.cache.put(job.key, job.listing)


def by_state(jobs: Iterable[Job]) -> list[list[Job]]:
    """There are several during a swap, and in an experiment whose arms have their own models."""
    groups = defaultdict(list)
    for job in jobs:
        groups[job.state].append(job)
    return list(groups.values())


def _users_per_step(k: int) -> int:
    return min(ITEMS_PER_STEP // k, USERS_PER_STEP)
