"""Lets requests that wait together share one query or one commit."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class Batcher(Generic[Job, Result]):
    """A job never joins a batch that has begun, so it sees all that was committed before it."""

    def __init__(
        self,
        work: Callable[[list[Job]], Awaitable[Sequence[Result | Exception]]],
        *,
        lanes: int = 1,
        capacity: int = 64,
    ) -> None:
        self._work, self._lanes, self._capacity = work, lanes, capacity
        self._waiting: list[tuple[Job, asyncio.Future[Result], int]] = []
        self._running: set[asyncio.Task[None]] = set()

    def submit(self, job: Job, size: int = 1) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((job, future, size))
        if len(self._running) < self._lanes:
            self._running.add(loop.create_task(self._drain(), context=Context()))
        return future

    async def _drain(self) -> None:
        try:
            while self._waiting:
                jobs, futures = self._take()
                try:
                    results = await self._work(jobs)
                except Exception as error:
                    results = [error] * len(jobs)
                for future, result in zip(futures, results, strict=True):
                    if future.cancelled():
                        continue
                    if isinstance(result, Exception):
                        future.set_exception(result)
                    else:
                        future.set_result(result)
        finally:
            self._running.discard(asyncio.current_task())

    def _take(self) -> tuple[list[Job], list[asyncio.Future[Result]]]:
        jobs, futures, room = [], [], self._capacity
        for job, future, size in self._waiting:
            jobs.append(job)
            futures.append(future)
            if (room := room - size) <= 0:
                break
        del self._waiting[: len(jobs)]
        return jobs, futures
