"""Lets requests that wait together share one query or one commit."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context

TURNS_TO_ARRIVE = 2  # of the event loop: one to read a request, and one to start its task


class Batcher[Job, Result]:
    """A job never joins a batch that has begun, so it sees all that was committed before it."""

    def __init__(
        self,
        work: Callable[[list[Job]], Awaitable[Sequence[Result | Exception]]],
        *,
        capacity: int = 64,
    ) -> None:
        self._work, self._capacity = work, capacity
        self._waiting: list[tuple[Job, asyncio.Future[Result], int]] = []
        self._running: asyncio.Task[None] | None = None

    def submit(self, job: Job, size: int = 1) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((job, future, size))
        if self._running is None:
            self._running = loop.create_task(self._drain(), context=Context())
        return future

    async def _drain(self) -> None:
        try:
            while self._waiting:
                await self._gather()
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
            self._running = None

    async def _gather(self) -> None:
        """Let the requests that have already arrived join in. With none, it takes no time."""
        seen = 0
        while seen < len(self._waiting) < self._capacity:
            seen = len(self._waiting)
            for _ in range(TURNS_TO_ARRIVE):
                await asyncio.sleep(0)

    def _take(self) -> tuple[list[Job], list[asyncio.Future[Result]]]:
        jobs, futures, room = [], [], self._capacity
        for job, future, size in self._waiting:
            jobs.append(job)
            futures.append(future)
            if (room := room - size) <= 0:
                break
        del self._waiting[: len(jobs)]
        return jobs, futures
