"""A worker without a server, for `siren recommend`."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import orjson

from siren_model.errors import BundleError
from siren_service.errors import DatabaseDown
from siren_service.serving.answers import Answers
from siren_service.serving.options import ListOptions
from siren_service.serving.worker import Worker
from siren_service.settings import ServiceSettings
from siren_service.store.state import read_state
from siren_service.store.users import page_of_users

USERS_PER_QUERY = 500
Rows = Iterator[tuple[str, str, float]]


@contextmanager
def recommendation_rows(
    settings: ServiceSettings, user_ids: list[str] | None, k: int
) -> Iterator[Rows]:
    """User, item and score, for these users or for all, from one model."""

    async def create() -> Worker:
        return Worker(settings)

    with asyncio.Runner() as runner:
        worker = runner.run(create())
        try:
            runner.run(_load(worker))
            yield _rows(runner, worker, [user_ids] if user_ids else _pages(runner, worker), k)
        finally:
            runner.run(worker.close())


async def _load(worker: Worker) -> None:
    await worker.follow_model()
    if (await worker.database.read(read_state)).active_model and not worker.shelf.model:
        raise BundleError("the active model's bundle does not load: run `siren train`")
    await worker.compute_trending(now=True)


def _pages(runner: asyncio.Runner, worker: Worker) -> Iterator[list[str]]:
    page = [""]
    while page := runner.run(worker.database.read(page_of_users, page[-1], USERS_PER_QUERY)):
        yield page


def _rows(runner: asyncio.Runner, worker: Worker, pages: Iterable[list[str]], k: int) -> Rows:
    answers, options = Answers(worker), ListOptions(k=k)
    for page in pages:
        for answer in map(orjson.loads, runner.run(answers.for_users(page, options, cached=False))):
            if answer["degraded"]:
                raise DatabaseDown
            for item in answer["items"]:
                yield answer["user_id"], item["item_id"], item["score"]
