"""The batcher and the pacer, which decide what waits for what."""

import asyncio
import itertools

import pytest

from siren_service.serving import pacing
from siren_service.serving.batcher import Batcher
from siren_service.serving.pacing import Pacer


def test_jobs_that_wait_together_share_a_batch_and_a_later_one_does_not_join_it():
    batches = []

    async def run():
        async def work(jobs):
            batches.append(jobs)
            if len(batches) == 1:
                futures.append(batcher.submit(4))
            await asyncio.sleep(0)
            return [10 * job for job in jobs]

        batcher = Batcher(work)
        futures = [batcher.submit(job) for job in (1, 2, 3)]
        return [await future for future in futures]

    assert asyncio.run(run()) == [10, 20, 30, 40]
    assert batches == [[1, 2, 3], [4]]


def test_a_batch_ends_at_its_capacity():
    async def run():
        async def work(jobs):
            return ["".join(jobs)] * len(jobs)

        batcher = Batcher(work, capacity=10)
        sizes = {"a": 4, "b": 6, "c": 50, "d": 1}
        return await asyncio.gather(*(batcher.submit(*pair) for pair in sizes.items()))

    assert asyncio.run(run()) == ["ab", "ab", "c", "d"]


def test_a_jobs_error_or_cancellation_is_its_own_and_a_failed_batch_stops_no_later_one():
    async def run():
        async def work(jobs):
            if "crash" in jobs:
                raise OSError
            return [ValueError() if job == "bad" else job for job in jobs]

        batcher = Batcher(work, capacity=3)
        futures = [batcher.submit(job) for job in ("bad", "gone", "a", "b", "crash", "c", "d")]
        futures.pop(1).cancel()
        return await asyncio.gather(*futures, return_exceptions=True)

    results = [each if isinstance(each, str) else type(each) for each in asyncio.run(run())]
    assert results == [ValueError, "a", OSError, OSError, OSError, "d"]


@pytest.fixture
def clock(monkeypatch):
    """Seconds that pass only when a test says so."""
    now = [0.0]
    monkeypatch.setattr(pacing, "perf_counter", lambda: now[0])
    return now


def test_a_request_of_several_turns_waits_for_a_step_or_two_however_many_long_ones_run(clock):
    def long():
        for _ in range(100):
            clock[0] += 0.001
            yield
        return "done"

    async def run():
        pacer = Pacer()
        tasks = [asyncio.create_task(pacer.run(long())) for _ in range(30)]
        while clock[0] < 0.5:
            await asyncio.sleep(0)
        started = clock[0]
        for _ in range(8):
            clock[0] += 0.0002
            await asyncio.sleep(0)
        assert await pacer.run(iter(())) is None
        return clock[0] - started, await asyncio.gather(*tasks)

    waited, results = asyncio.run(run())
    assert waited < 3 * pacing.STEP_SECONDS
    assert results == ["done"] * 30


def test_long_work_goes_on_under_constant_load_and_after_anothers_failure(clock):
    def failing():
        clock[0] += 1
        yield
        raise MemoryError

    async def load():
        for _ in itertools.count():
            clock[0] += 0.01
            await asyncio.sleep(0)

    async def run():
        pacer, busy = Pacer(), asyncio.create_task(load())
        with pytest.raises(MemoryError):
            await pacer.run(failing())
        for _ in range(3):
            await pacer.step()
        return busy.cancel()

    assert asyncio.run(asyncio.wait_for(run(), 30))
