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
from contextlib import closing, contextmanager
from functools import cache

import orjson

from siren_model.errors import BundleError, SirenError
from siren_service.errors import Conflict, DatabaseDown
from siren_service.serving.answers import Answers
from siren_service.serving.options import ListOptions
from siren_service.serving.worker import Worker
from siren_service.settings import ServiceSettings
from siren_service.store.state import read_state
from siren_service.store.users import page_of_users

USERS_PER_QUERY = 500
USERS_PER_PROCESS = 8_000  # fewer are done before another process has started
MOST_PROCESSES = 6  # one process writes all their lists
Rows = Iterator[tuple[str, str, float]]


class _Offline:
    """A worker that stays with the model that is active now."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._runner = asyncio.Runner()
        self._run = self._runner.run
        self.worker = self._run(self._load(settings))

    async def _load(self, settings: ServiceSettings) -> Worker:
        worker = Worker(settings)
        await worker.follow_model()
        if (await worker.database.read(read_state)).active_model and not worker.shelf.model:
            raise BundleError("the active model's bundle does not load: run `siren train`")
        return worker

    def refresh_trending(self) -> None:
        self._run(self.worker.compute_trending(now=True))

    def pages(self) -> Iterator[list[str]]:
        page, read = [""], self.worker.database.read
        while page := self._run(read(page_of_users, page[-1], USERS_PER_QUERY)):
            yield page

    def answers(self, user_ids: list[str], k: int) -> list[bytes]:
        return self._run(Answers(self.worker).for_users(user_ids, ListOptions(k=k), cached=False))

    def close(self) -> None:
        with closing(self._runner):
            self._run(self.worker.close())


@contextmanager
def recommendation_rows(
    settings: ServiceSettings, user_ids: list[str] | None, k: int
) -> Iterator[Rows]:
    """User, item and score, for these users or for all, from one model."""
    with closing(_Offline(settings)) as own:
        own.refresh_trending()
        shelf, pages = own.worker.shelf, [user_ids] if user_ids else own.pages()
        users = len(shelf.model.user_ids) if shelf.model and not user_ids else 0
        processes = min(users // USERS_PER_PROCESS, os.cpu_count() or 1, MOST_PROCESSES)
        if processes > 1:
            yield _rows(_in_processes(processes, settings, pages, k), shelf.version)
        else:
            yield _rows((own.answers(page, k) for page in pages), shelf.version)


def _rows(pages: Iterable[list[bytes]], version: str | None) -> Rows:
    for page in pages:
        for answer in map(orjson.loads, page):
            if answer["degraded"]:
                raise DatabaseDown
            if answer["model_version"] != version:
                raise Conflict("the active model changed as this started: run it again")
            for item in answer["items"]:
                yield answer["user_id"], item["item_id"], item["score"]


def _in_processes(
    count: int, settings: ServiceSettings, pages: Iterable[list[str]], k: int
) -> Iterator[list[bytes]]:
    """In order, and only a few pages ahead of the reader."""
    pending: deque[Future[list[bytes]]] = deque()
    try:
        with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start) as pool:
            for page in pages:
                pending.append(pool.submit(_answers, settings, page, k))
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


_offline = cache(_Offline)


def _answers(settings: ServiceSettings, user_ids: list[str], k: int) -> list[bytes]:
    return _offline(settings).answers(user_ids, k)
