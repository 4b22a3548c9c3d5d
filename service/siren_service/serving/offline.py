"""Workers without a server, for `siren recommend`."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from functools import cache

from siren_model.errors import BundleError, SirenError
from siren_model.ranking.request import check
from siren_service.errors import Conflict, DatabaseDown
from siren_service.serving.lists import Lists
from siren_service.serving.options import ServedOptions
from siren_service.serving.requests import Answer
from siren_service.serving.worker import Worker
from siren_service.settings import ServiceSettings
from siren_service.store.state import read_state
from siren_service.store.users import page_of_users

USERS_PER_QUERY = 500
USERS_PER_PROCESS = 8_000  # fewer are done before another process has started
MOST_PROCESSES = 6  # one process writes all their lists

type UserLists = list[tuple[str, Answer]]


class Offline:
    """A worker that stays with the models that are active now."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._settings, self._runner = settings, asyncio.Runner()
        self._worker = self._runner.run(self._load())
        self._lists = Lists(self._worker)

    def placed(self, options: ServedOptions) -> ServedOptions:
        """The options on top of their placement's. Raises if they cannot be answered."""
        catalogue = self._worker.state.catalogue
        if options.placement:
            options = options.within(catalogue.placements.get(options.placement))
        check(options, catalogue.columns.types, self._settings.kinds)
        return options

    def lists(
        self, user_ids: list[str] | None, options: ServedOptions
    ) -> Iterator[tuple[str, Answer]]:
        """For these users or for all, in order."""
        model, version = self._worker.state.scorer.model, self._worker.version
        users = len(model.user_ids) if model and not user_ids else 0
        processes = min(users // USERS_PER_PROCESS, os.cpu_count() or 1, MOST_PROCESSES)
        pages = [user_ids] if user_ids else self._pages()
        if processes > 1:
            made = _in_processes(processes, self._settings, version, pages, options)
        else:
            made = (self.page(page, options, version) for page in pages)
        for page in made:
            yield from page

    def page(self, user_ids: list[str], options: ServedOptions, version: str | None) -> UserLists:
        if self._worker.version != version:
            raise Conflict("the active model changed as this started: run it again")
        return list(zip(user_ids, self._runner.run(self._answers(user_ids, options)), strict=True))

    def close(self) -> None:
        with closing(self._runner):
            self._runner.run(self._worker.close())

    async def _load(self) -> Worker:
        worker = Worker(self._settings)
        await worker.follow_models()
        if (await worker.database.read(read_state)).active_model and not worker.state.scorer.model:
            raise BundleError("the active model's bundle does not load: run `siren train`")
        await worker.tracker.poll()
        return worker

    async def _answers(self, user_ids: list[str], options: ServedOptions) -> list[Answer]:
        answers = [each async for step in self._lists.many(user_ids, options) for each in step]
        if any(answer.degraded for answer in answers):
            raise DatabaseDown
        if options.track:
            await self._worker.tracker.flush()
        return answers

    def _pages(self) -> Iterator[list[str]]:
        page, read = [""], self._worker.database.read
        while page := self._runner.run(read(page_of_users, page[-1], USERS_PER_QUERY)):
            yield page


def _in_processes(
    count: int,
    settings: ServiceSettings,
    version: str | None,
    pages: Iterable[list[str]],
    options: ServedOptions,
) -> Iterator[UserLists]:
    """In order, and only a few pages ahead of the reader."""
    pending: deque[Future[UserLists]] = deque()
    try:
        with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start) as pool:
            for page in pages:
                pending.append(pool.submit(_page, settings, page, options, version))
                if len(pending) > 2 * count:
                    yield pending.popleft().result()
            yield from map(Future.result, pending)
    except BrokenProcessPool:
        raise SirenError("a helper process was killed, perhaps for lack of memory") from None


def _start() -> None:
    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent winds the pool down
    threading.Thread(target=exit_with_parent, daemon=True).start()


_offline = cache(Offline)


def _page(
    settings: ServiceSettings, user_ids: list[str], options: ServedOptions, version: str | None
) -> UserLists:
    return _offline(settings).page(user_ids, options, version)
