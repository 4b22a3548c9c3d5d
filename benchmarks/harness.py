"""What the service's benchmarks share: a filled store, and load from wrk or at a fixed rate."""

import argparse
import asyncio
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import uvloop

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.servers import Postgres, Redis, require
from support.service import SIREN, siren

KEY, ADMIN_KEY = "benchmark-key", "benchmark-admin-key"

# Each returns the next request for wrk. `user` goes round all the users.
PRELUDE = """
math.randomseed(os.time()); local n, run = 0, os.time()
wrk.headers["Authorization"] = "Bearer %s"; wrk.headers["Content-Type"] = "application/json"
request = function() n = n + 1; local user = users[n * 7919 %% #users + 1]; %s end
"""
REQUESTS = {
    "constant": 'return wrk.format("GET", "/constant")',
    "repeated": 'return wrk.format("GET", "/users/"..user.."/recommendations?k=20")',
    # An exclusion that is never sent twice defeats every cache of lists.
    "fresh": 'return wrk.format("GET", "/users/"..user.."/recommendations?k=20&exclude="..run..n)',
    "post": """return wrk.format("POST", "/ratings", nil, '{"user_id":"'..user..'","item_id":"'
        ..items[math.random(#items)]..'","rating":'..math.random(5)..'}')""",
    "event": """return wrk.format("POST", "/events", nil, '{"user_id":"'..user..'","item_id":"'
        ..items[math.random(#items)]..'","event":"'..({"view", "cart"})[math.random(2)]..'"}')""",
}
REQUESTS["mixed"] = f"if n % 10 == 0 then {REQUESTS['post']} else {REQUESTS['fresh']} end"


def parser_for(description, data="a folder that holds ml-1m/"):
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("data", type=Path, help=data)
    parser.add_argument("--sqlite", action="store_true", help="instead of Postgres and Redis")
    parser.add_argument("--prepared", action="store_true", help="use the store that SIREN_* names")
    return parser


@contextmanager
def empty_store(args):
    """Points the environment at servers of its own, set up as in compose. Yields a folder."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if not args.prepared:
            for name in [name for name in os.environ if name.startswith("SIREN_")]:
                del os.environ[name]
            os.environ["SIREN_HOME"] = str(folder / "home")
            if not args.sqlite:
                postgres = Postgres("--shared_buffers=512MB", "--max_wal_size=4GB", on_disk=True)
                os.environ["SIREN_DATABASE_URL"] = stack.enter_context(postgres).url()
                os.environ["SIREN_REDIS_URL"] = stack.enter_context(Redis()).url
        yield folder


@contextmanager
def filled_store(args):
    """As `empty_store`, with ML-1M and a trained model. Benchmarks write to it."""
    with empty_store(args):
        if not args.prepared:
            folder = args.data / "ml-1m"
            siren("import", *sorted(folder.glob("fold*.csv")), "--items", folder / "movies.dat")
            siren("train")
        yield


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the command and its children together

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def cost_of(*arguments, output=subprocess.DEVNULL):
    """Of a whole `siren` command, from the start of Python to its exit."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen([*SIREN, *map(str, arguments)], stdout=output) as command:
        while True:
            with suppress(psutil.Error):
                family = [command, *command.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            with suppress(psutil.TimeoutExpired):
                assert command.wait(0.1) == 0, arguments
                return Cost(time.perf_counter() - started, peak / 1e6)


def timed(function, *args, **options):
    started = time.perf_counter()
    return function(*args, **options), time.perf_counter() - started


def show(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def spread(values):
    return f"{np.median(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def sample_ids(api, limit=10_000):
    """Some users' ids and some items' ids."""
    return (
        [each[f"{kind}_id"] for each in api.http.get(f"/{kind}s?limit={limit}").json()[f"{kind}s"]]
        for kind in ("user", "item")
    )


@contextmanager
def wrk(url, request, users, items, seconds, connections=32):
    """Runs while the block does; the dict that it yields then has `rate` and `failed`."""
    tables = "".join(
        f"local {name} = {{{json.dumps(ids)[1:-1]}}}\n"
        for name, ids in (("users", users), ("items", items))
    )
    result = {}
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(tables + PRELUDE % (KEY, REQUESTS[request]))
        script.flush()
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=10s", "-s", script.name]
        with subprocess.Popen([require("wrk"), *options, url], stdout=subprocess.PIPE) as load:
            result["process"] = load
            yield result
            report = load.communicate()[0].decode()
    errors = re.findall(r"(?:Socket errors|Non-2xx or 3xx responses):(.*)", report)
    result["failed"] = sum(map(int, re.findall(r"\d+", " ".join(errors))))
    result["requests"] = int(re.search(r"(\d+) requests in", report)[1])
    result["rate"] = float(re.search(r"Requests/sec: *([\d.]+)", report)[1])


def peak_rate(*arguments):
    with wrk(*arguments) as result:
        pass
    assert not result["failed"], result
    return result["rate"]


def answers_at(port, rate, request_of, is_over):
    """Requests at a fixed rate. Each row has when one was due, its milliseconds, and 1 if good.

    A request's time runs from when it was due, so that a stall counts against all that it delays.
    `request_of` takes a serial number, and gives a path and a body to post, or None.
    """

    async def connection(jobs):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (job := await jobs.get()) is not None:
            path, body = request_of(job[0])
            head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: x\r\n"
            if body:
                head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
            writer.write(f"{head}Authorization: Bearer {KEY}\r\n\r\n{body or ''}".encode())
            answer = await reader.readuntil(b"\r\n\r\n")
            answer += await reader.readexactly(int(re.search(rb"-length: (\d+)", answer)[1]))
            is_good = answer.startswith(b"HTTP/1.1 200") and b'"degraded":true' not in answer
            rows.append((job[1], 1000 * (time.monotonic() - job[1]), is_good))
        writer.close()

    async def run():
        jobs = asyncio.Queue()
        connections = [asyncio.create_task(connection(jobs)) for _ in range(64)]
        started = time.monotonic() + 0.2
        for number in itertools.takewhile(lambda n: not is_over(n), itertools.count()):
            due = started + number / rate
            while time.monotonic() < due:
                await asyncio.sleep(0.001)
            jobs.put_nowait((number, due))
        for _ in connections:
            jobs.put_nowait(None)
        await asyncio.gather(*connections)

    rows = []
    uvloop.run(run())
    return np.array(rows)


def latencies_at(port, rate, seconds, path_of):
    """The milliseconds of GET requests at a fixed rate."""
    rows = answers_at(port, rate, lambda n: (path_of(n), None), lambda n: n >= rate * seconds)
    assert rows[:, 2].all()
    return rows[:, 1]


def fresh_path(users):
    """For `latencies_at`: lists that no cache holds."""
    path = "/users/{}/recommendations?k=20&exclude={}"
    return lambda n: path.format(users[n * 7919 % len(users)], time.time_ns())


def megabytes(process, kind="rss"):
    return getattr(psutil.Process(process.pid).memory_full_info(), kind) / 1e6
