"""Long work on the event loop, cut into steps so that short requests are answered between them.

A thread would not do: it holds the interpreter's lock for 5 ms each time the loop lets go of it.
"""

import asyncio
import time
from collections.abc import Generator

LONGEST_REST = 3  # times as long as the step took
IDLE_TURN_SECONDS = 0.0001  # a turn of the loop that is over so soon had nothing to do
IDLE_TURNS = 3


class Pacer:
    """One step runs at a time, in order of asking. The next waits until the loop is idle."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._resting: asyncio.Task[None] | None = None

    async def step(self) -> None:
        """Await this before a step, which lasts until the caller next waits."""
        await self._lock.acquire()
        self._resting = asyncio.create_task(self._rest(time.perf_counter()))

    async def run[T](self, steps: Generator[None, None, T]) -> T:
        """The result of a generator that yields between its steps. The first starts at once."""
        while True:
            try:
                next(steps)
            except StopIteration as end:
                result: T = end.value
                return result
            await self.step()

    async def _rest(self, started: float) -> None:
        now, idle_turns = time.perf_counter(), 0
        deadline = now + LONGEST_REST * (now - started)
        try:
            while idle_turns < IDLE_TURNS and now < deadline:
                await asyncio.sleep(0)
                before, now = now, time.perf_counter()
                idle_turns = idle_turns + 1 if now - before < IDLE_TURN_SECONDS else 0
        finally:
            self._lock.release()
