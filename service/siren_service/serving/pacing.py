"""Long work on the event loop, cut into steps so that short requests are answered between them.

A thread would not do: it takes the interpreter's lock each time the loop lets go of it.
"""

import asyncio
from time import perf_counter

from siren_model.ranking.steps import Steps

STEP_SECONDS = 0.003
BRIEF_SECONDS = 0.001  # work that is over so soon holds no one up
LONGEST_REST = 6  # times as long as the step took
IDLE_TURN_SECONDS = 0.0001  # a turn of the loop that is over so soon had nothing to do
IDLE_TURNS = 3


class Pacer:
    """One step runs at a time, in order of asking. The next waits until the loop is idle."""

    def __init__(self) -> None:
        # Work that has only begun may be brief, so it does not queue behind work that is not.
        self._first_steps, self._later_steps = asyncio.Lock(), asyncio.Lock()
        self._resting: dict[asyncio.Lock, asyncio.Task[None]] = {}

    async def step(self) -> None:
        """Await this before a step, which lasts until the caller next waits."""
        await self._later_steps.acquire()
        self._release_when_idle(self._later_steps, perf_counter())

    async def run[T](self, steps: Steps[T]) -> T:
        """The result of a generator that yields wherever it can pause."""
        queue = self._first_steps
        while True:
            await queue.acquire()
            started = perf_counter()
            try:
                while perf_counter() < started + STEP_SECONDS:
                    next(steps)
            except StopIteration as end:
                result: T = end.value
                return result
            finally:
                if perf_counter() < started + BRIEF_SECONDS:
                    queue.release()
                else:
                    self._release_when_idle(queue, started)
            queue = self._later_steps
            await asyncio.sleep(0)

    def _release_when_idle(self, queue: asyncio.Lock, started: float) -> None:
        self._resting[queue] = task = asyncio.create_task(_until_idle(started))
        task.add_done_callback(lambda _: queue.release())


async def _until_idle(started: float) -> None:
    now, idle_turns = perf_counter(), 0
    deadline = now + LONGEST_REST * (now - started)
    while idle_turns < IDLE_TURNS and now < deadline:
        await asyncio.sleep(0)
        before, now = now, perf_counter()
        idle_turns = idle_turns + 1 if now - before < IDLE_TURN_SECONDS else 0
