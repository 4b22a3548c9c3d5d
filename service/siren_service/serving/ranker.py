"""Calls the ranking function, with what only the database knows, and without holding others up."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from siren_model.arrays import Ints
from siren_model.ranking.rank import rank_in_steps
from siren_model.ranking.request import RankedList, Request
from siren_model.ranking.steps import Steps, finish
from siren_service.errors import NotFound, Unavailable
from siren_service.serving.jobs import Job
from siren_service.serving.requests import Listing
from siren_service.serving.trials import trial_history
from siren_service.serving.worker import Worker
from siren_service.store import catalogue
from siren_service.store.catalogue import Title

IDS_PER_QUERY = 500
UNTITLED = Title(None, [])


class Ranker:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    async def make(self, jobs: Sequence[Job]) -> None:
        """Gives each job its listing. All have one state."""
        await self.rank(jobs, await self.requests(jobs), rank_in_steps)

    async def make_plain(self, jobs: Sequence[Job]) -> None:
        """The same without a pause, for jobs that are plain."""
        await self.rank(jobs, [job.to_rank() for job in jobs], rank_in_steps, paced=False)

    async def requests(self, jobs: Sequence[Job]) -> list[Request]:
        """The rows of a page share one trial."""
        requests, history = [], None
        if trial := jobs[0].request.trial:
            await self._positions(jobs[0], [row.item_id for row in trial])
            history = await trial_history(jobs[0])
        for job in jobs:
            asked, request = job.request, job.to_rank(history)
            if asked.candidates is not None:
                request.candidates = await self._positions(job, asked.candidates)
            if asked.item_id:
                await job.state.catalogue.describe_if_owed(asked.item_id)
                position = await self._position(job, asked.item_id)
                request.excluded = position
                if job.source == "similar" and len(position):
                    request.similar_to = int(position[0])
            request.trending = job.source != "personal" and request.similar_to is None
            requests.append(request)
        await self._rotate(jobs, requests)
        return requests

    async def rank(
        self,
        jobs: Sequence[Job],
        requests: list[Request],
        function: Callable[..., Steps[list[RankedList]]],
        *,
        paced: bool = True,
    ) -> None:
        state = jobs[0].state
        columns, share = state.catalogue.columns, self._worker.settings.new_item_share

        async def ranked_lists() -> list[RankedList]:
            steps = function(state.scorer, columns, requests, share)
            return await self._worker.pacer.run(steps) if paced else finish(steps)

        lists = await ranked_lists()
        if await self._find_more_items(jobs, requests, lists):
            lists = await ranked_lists()
        modelled = len(state.scorer.positions.modelled)
        for job, ranked in zip(jobs, lists, strict=True):
            job.listing = Listing.of(ranked, modelled)
        await self._add_titles([job for job in jobs if job.options.titles])

    async def titles(self, jobs: Sequence[Job], item_ids: Sequence[str]) -> dict[str, Title]:
        """Of those that exist. If the database does not answer, the jobs become degraded."""
        found: dict[str, Title] = {}
        try:
            for start in range(0, len(item_ids), IDS_PER_QUERY):
                if start:
                    await self._worker.pacer.step()
                some = item_ids[start : start + IDS_PER_QUERY]
                found |= await self._worker.database.read(catalogue.get_titles, some)
        except Unavailable:
            for job in jobs:
                job.degraded = True
        return found

    async def _positions(self, job: Job, item_ids: list[str]) -> Ints:
        """Of those that exist. One that was created by being rated may have no position yet."""
        positions = job.state.scorer.positions
        found = positions.find(item_ids)
        if len(found) == len(item_ids):
            return found
        unknown = list(set(item_ids) - set(positions.names(found)))
        positions.add(list(await self.titles([job], unknown)))
        return positions.find(item_ids)

    async def _position(self, job: Job, item_id: str) -> Ints:
        """Of an item that must exist. It is empty in an outage, if the worker does not know it."""
        position = await self._positions(job, [item_id])
        is_available = finish(job.state.catalogue.columns.mask())[position].any()
        if not (is_available or await self.titles([job], [item_id]) or job.degraded):
            raise NotFound(f"there is no item {item_id!r}")
        return position

    async def _rotate(self, jobs: Sequence[Job], requests: list[Request]) -> None:
        by_days = defaultdict(list)
        for job, request in zip(jobs, requests, strict=True):
            if job.options.rotate and job.request.user_id:
                by_days[job.options.rotate].append((job.request.user_id, request))
        for days, group in by_days.items():
            ignored = await self._worker.tracker.ignored([user_id for user_id, _ in group], days)
            for user_id, request in group:
                shown = jobs[0].state.scorer.positions.add(list(ignored.get(user_id, ())))
                exclude(request, shown)

    async def _find_more_items(
        self, jobs: Sequence[Job], requests: list[Request], lists: list[RankedList]
    ) -> bool:
        """A short list may lack an item that was created by being rated on another worker."""
        needed = []
        for job, request, ranked in zip(jobs, requests, lists, strict=True):
            options = request.options
            is_narrow = request.candidates is not None or options.with_event or options.category
            if ranked.is_short and not is_narrow:
                needed.append(options.k + len(options.exclude) + len(request.history.items))
                job.key = b""  # no revision tells of the next such item
        if not needed:
            return False
        positions = jobs[0].state.scorer.positions
        try:
            item_ids = await self._worker.database.read(catalogue.available_ids, max(needed))
        except Unavailable:
            return False
        before = len(positions)
        positions.add(item_ids)
        return len(positions) > before

    async def _add_titles(self, jobs: list[Job]) -> None:
        if not jobs:
            return
        listings = [job.listing for job in jobs if job.listing]
        item_ids = list({item_id for listing in listings for item_id in listing.named_ids()})
        found = await self.titles(jobs, item_ids)
        for listing in listings:
            listing.titles = {each: found.get(each, UNTITLED)[:] for each in listing.named_ids()}


def exclude(request: Request, positions: Ints) -> None:
    before = request.excluded
    request.excluded = positions if before is None else np.append(before, positions)
