"""One worker against the textbook service, in one run, with keys, metrics and both logs on."""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import batched
from pathlib import Path

import numpy as np

from harness import (
    KEY,
    filled_store,
    fresh_path,
    latencies_at,
    megabytes,
    parser_for,
    peak_rate,
    sample_ids,
    show,
    spread,
)
from siren_service import limits
from siren_service.settings import load_settings
from support.servers import accepts, free_port, wait_until
from support.service import Api


@contextmanager
def textbook_url(version):
    port = free_port()
    environment = os.environ | {
        "TEXTBOOK_BUNDLE": str(load_settings().home / "models" / version),
        "OMP_NUM_THREADS": "1",
    }
    command = [sys.executable, "-m", "uvicorn", "textbook:app", f"--port={port}", "--no-access-log"]
    with subprocess.Popen(
        command, env=environment, cwd=Path(__file__).parent, stderr=subprocess.DEVNULL
    ) as server:
        try:
            wait_until(lambda: accepts(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def batch_milliseconds(api, users, items):
    """The median for 1,000 ratings, each by another user."""
    times = []
    for _ in range(21):
        pairs = zip(random.choices(users, k=1000), random.choices(items, k=1000), strict=True)
        body = json.dumps([{"user_id": u, "item_id": i, "rating": 4} for u, i in pairs])
        times.append(api.http.post("/ratings", content=body).raise_for_status().elapsed)
    return statistics.median(times).total_seconds() * 1000


def fill_caches(api, users):
    for some in batched(users, limits.USERS_PER_CALL, strict=False):
        body = {"user_ids": some, "track": False}
        api.http.post("/recommendations/batch", json=body).raise_for_status()


@contextmanager
def timed_api():
    api, started = Api(api_key=KEY), time.perf_counter()
    with api:
        yield api, time.perf_counter() - started


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--seconds", type=int, default=2, help="for each measurement")
    # The services take turns, so that a slow spell of the machine falls on all of them.
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    rates, p99s = defaultdict(list), defaultdict(list)
    with (
        filled_store(args),
        timed_api() as (api, ready),
        Api(api_key=KEY, cache_mb=0) as uncached,
        Api(api_key=KEY, impressions=False) as unlogged,
        textbook_url(api.http.get("/health/ready").json()["model_version"]) as textbook,
    ):
        users, items = sample_ids(api)
        load, fresh = (users, items, args.seconds), fresh_path(users)
        paths = {"repeated": lambda n: fresh(n).partition("&")[0], "fresh": fresh}
        for _ in range(args.rounds):
            rates["textbook"].append(peak_rate(textbook, "repeated", *load))
            for server in (api, unlogged):
                fill_caches(server, users)
            for name, path in paths.items():
                rates[f"{name}, not logged"].append(peak_rate(unlogged.url, name, *load))
                rates[name].append(peak := peak_rate(api.url, name, *load))
                latencies = latencies_at(api.port, peak / 2, args.seconds, path)
                p99s[name].append(np.percentile(latencies, 99))
            rates["fresh, ratings read too"].append(peak_rate(uncached.url, "fresh", *load))
            rates["constant route"].append(peak_rate(textbook, "constant", *load))
        memory, maps = megabytes(api.process), Path(f"/proc/{api.process.pid}/maps").read_text()
        for _ in range(args.rounds):
            rates["textbook POST"].append(peak_rate(textbook, "post", *load))
            rates["POST /ratings"].append(peak_rate(api.url, "post", *load))
            rates["POST /events"].append(peak_rate(api.url, "event", *load))
        show("A batch of 1,000 ratings", f"{batch_milliseconds(api, users, items):.1f} ms")
    show(f"Ready in {ready:.2f} s", f"{memory:.0f} MB after load", f"torch: {'torch' in maps}")
    for name, each in rates.items():
        ratios = np.divide(each, rates["textbook POST" if "POST" in name else "textbook"])
        show(name, f"{np.median(each):,.0f}/s", spread(ratios) + " times")
    for name, other in (
        ("repeated", "repeated, not logged"),
        ("fresh", "fresh, not logged"),
        ("POST /events", "POST /ratings"),
    ):
        show(f"{name} against {other}", spread(100 * np.divide(rates[name], rates[other])) + " %")
    for name, each in p99s.items():
        show(f"p99 at half the peak, {name}", spread(each) + " ms")


if __name__ == "__main__":
    main()
