"""One worker against the textbook service, in one run, with keys, metrics and logs on."""

import json
import os
import random
import statistics
import subprocess
import sys
import time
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
)
from siren_service.settings import load_settings
from support.servers import accepts, free_port, wait_until
from support.service import Api

ROUNDS = 3


def textbook_rates(version, *load):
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
            url = f"http://127.0.0.1:{port}"
            return [peak_rate(url, request, *load) for request in ("repeated", "constant", "post")]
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


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--seconds", type=int, default=5, help="for each measurement")
    args = parser.parse_args()
    with filled_store(args):
        api, started = Api(api_key=KEY), time.perf_counter()
        with api:
            ready = time.perf_counter() - started
            users, items = sample_ids(api)
            load = (users, items, args.seconds)
            version = api.http.get("/health/ready").json()["model_version"]
            peak_rate(api.url, "repeated", users, items, 3)  # fills the caches
            rates, fresh = {}, fresh_path(users)
            paths = {"repeated": lambda n: fresh(n).partition("&")[0], "fresh": fresh}
            for name, path in paths.items():
                peaks, p99s = [], []
                for _ in range(ROUNDS):
                    peaks.append(peak_rate(api.url, name, *load))
                    latencies = latencies_at(api.port, peaks[-1] / 2, args.seconds, path)
                    p99s.append(np.percentile(latencies, 99))
                rates[name] = statistics.median(peaks)
                print(f"{name} lists at half the peak: p99 of {np.round(sorted(p99s), 1)} ms")
            memory = megabytes(api.process)
            maps = Path(f"/proc/{api.process.pid}/maps").read_text()
            print(f"ready in {ready:.2f} s; {memory:.0f} MB after load; torch: {'torch' in maps}")
        with Api(api_key=KEY, cache_mb=0) as api:
            rates["fresh, with ratings read every time"] = peak_rate(api.url, "fresh", *load)
        textbook, constant, textbook_posts = textbook_rates(version, *load)
        with Api(api_key=KEY) as api:
            posts = peak_rate(api.url, "post", *load)
            print(f"a batch of 1,000 ratings: {batch_milliseconds(api, users, items):.1f} ms")
    for name, rate in {"textbook": textbook, **rates, "constant route": constant}.items():
        print(f"{name:40} {rate:7.0f} requests/s {rate / textbook:5.1f} x")
    for name, rate in (("textbook POST", textbook_posts), ("POST /ratings", posts)):
        print(f"{name:40} {rate:7.0f} requests/s {rate / textbook_posts:5.1f} x")


if __name__ == "__main__":
    main()
