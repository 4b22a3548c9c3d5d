"""Several lists for one page, with no item twice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siren_model.ranking.rank import favourites, page_in_steps
from siren_model.ranking.request import Request
from siren_service.errors import FieldError
from siren_service.serving.jobs import Job
from siren_service.serving.lists import Lists, by_state
from siren_service.serving.ranker import UNTITLED, exclude
from siren_service.serving.requests import Answer, ListRequest, event_name
from siren_service.serving.worker import Worker

MOST_ROWS = 20
MOST_ITEMS = 2_000  # of all the rows


class Seed(NamedTuple):
    """The item that a row of similar items starts from."""

    item_id: str
    event: str | None = None  # what the user did with it, if the service chose it
    title: str | None = None


class Row(NamedTuple):
    answer: Answer
    seed: Seed | None


async def make_page(
    worker: Worker, lists: Lists, rows: Sequence[ListRequest], excluded: list[str]
) -> list[Row]:
    """The rows have one user, and one trial."""
    states = worker.states
    jobs = [lists.job(row, states) for row in rows]
    for at, refusal in enumerate(await lists.settle(jobs)):
        if refusal:
            refusal.field = f"rows.{at}.{refusal.field}"
            raise refusal
    if sum(job.options.k for job in jobs) > MOST_ITEMS:
        raise FieldError("rows", f"the limit is {MOST_ITEMS} items over all the rows")
    seeds = {job: Seed(job.request.item_id) for job in jobs if job.request.item_id}
    taken = list(excluded)
    for group in by_state(jobs):
        requests = await lists.ranker.requests(group)
        seeds |= _choose_seeds(group, requests, [seed.item_id for seed in seeds.values()])
        elsewhere = group[0].state.scorer.positions.find(taken)
        for request in requests:
            exclude(request, elsewhere)
        await lists.ranker.rank(group, requests, page_in_steps)
        taken += [item_id for job in group if job.listing for item_id in job.listing.item_ids]
    titled = [job for job in jobs if job.options.titles and job in seeds]
    titles = await lists.ranker.titles(titled, [seeds[job].item_id for job in titled])
    for job in titled:
        seeds[job] = seeds[job]._replace(title=titles.get(seeds[job].item_id, UNTITLED).title)
    return [Row(lists.answer(job), seeds.get(job)) for job in jobs]


def _choose_seeds(jobs: list[Job], requests: list[Request], used: list[str]) -> dict[Job, Seed]:
    """For rows of similar items that name none: another of the user's latest likes for each."""
    scorer, history = jobs[0].state.scorer, requests[0].history
    open_rows = [
        (job, request)
        for job, request in zip(jobs, requests, strict=True)
        if job.source == "similar" and not job.request.item_id
    ]
    liked = favourites(scorer, history, len(open_rows) + len(used))
    liked = liked[~np.isin(liked, scorer.positions.find(used))]
    seeds = {}
    for (job, request), position in zip(open_rows, liked.tolist(), strict=False):
        request.similar_to, request.trending = position, False
        kind = history.vocabulary.names[history.kinds[history.items.searchsorted(position)]]
        seeds[job] = Seed(scorer.positions.names(np.array([position]))[0], event_name(kind))
    return seeds
