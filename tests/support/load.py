"""Readers and writers that keep a server busy while a test does something to it."""

import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from support.servers import wait_until

LONGEST_SECONDS = 120


class Load:
    """`statuses` counts answers by kind and status, with 0 for a broken connection."""

    def __init__(self, api, readers=2, writers=2):
        self.api, self.steps = api, [self._read] * readers + [self._write] * writers
        self.statuses, self.versions = Counter(), set()
        self.acknowledged, self.unanswered = [], []
        self.slowest = 0.0
        self._numbers, self._done, self._lock = itertools.count(), False, threading.Lock()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(len(self.steps))
        self._runs = [self._pool.submit(self._repeat, step) for step in self.steps]
        self.wait_for_more()
        return self

    def __exit__(self, *_):
        self._done = True
        self._pool.shutdown()
        for run in self._runs:
            run.result()

    def wait_for_more(self, count=20):
        before = self.statuses.copy()
        kinds = {step.__name__ for step in self.steps}
        wait_until(lambda: all(self.statuses[k, 200] >= before[k, 200] + count for k in kinds))

    def failures(self):
        return {key: count for key, count in self.statuses.items() if key[1] != 200}

    def _repeat(self, step):
        deadline = time.monotonic() + LONGEST_SECONDS
        with httpx.Client(base_url=self.api.url, headers=self.api.http.headers, timeout=30) as http:
            while not self._done and time.monotonic() < deadline:
                started = time.monotonic()
                try:
                    status = step(http, next(self._numbers))
                except httpx.TransportError:
                    status = 0
                with self._lock:
                    self.statuses[step.__name__, status] += 1
                    self.slowest = max(self.slowest, time.monotonic() - started)
                time.sleep(0.02 if status == 200 else 0.05)

    def _read(self, http, number):
        response = http.get(f"/users/a-{number % 40}/recommendations", params={"k": 10})
        if response.is_success:
            assert len({item["item_id"] for item in response.json()["items"]}) == 10
            self.versions.add(response.json()["model_version"])
        return response.status_code

    def _write(self, http, number):
        """A batch of three ratings by a new user."""
        user = f"load-{number}"
        self.unanswered.append(user)
        batch = [{"user_id": user, "item_id": f"a{n}", "rating": 5} for n in range(3)]
        response = http.post("/ratings", json=batch)
        if response.is_success:
            self.acknowledged.append(user)
            self.unanswered.remove(user)
        return response.status_code

    def assert_nothing_lost(self):
        """Every acknowledged batch is stored, and every other one whole or not at all."""
        count = {
            user: len(self.api.client.ratings(user)["ratings"])
            for user in self.acknowledged[-200:] + self.unanswered
        }
        query = {"search": "load-", "limit": 10_000}
        users = {u["user_id"] for u in self.api.http.get("/users", params=query).json()["users"]}
        assert set(self.acknowledged) <= users
        assert {count[user] for user in self.acknowledged[-200:]} == {3}
        assert set(count.values()) <= {0, 3}
