"""Ordinary lists and writes at half the peak rate, beside one hardship after another.

The hardships are stalled clients, a locked row, and the most expensive legal request of every
route. Ordinary requests must keep a p99 under 100 ms, none may fail or be degraded, readiness must
stay "ok", and the worker must stay under 500 MB. It exits with 1 if not.
"""

import json
import multiprocessing
import random
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from sqlalchemy import select

import costly
from harness import (
    ADMIN_KEY,
    KEY,
    answers_at,
    filled_store,
    fresh_path,
    parser_for,
    peak_rate,
    sample_ids,
    show,
)
from siren_service import limits
from siren_service.settings import load_settings
from siren_service.store.database import open_database
from siren_service.store.schema.feedback import users as users_table
from support.service import Api, siren

MOST_P99_MS, MOST_MEGABYTES = 100, 500
SHORTEST_SECONDS = 1.0  # of a hardship's window, so that it includes what a request leaves behind


def ordinary_load(port, rate, users, items, is_over, pipe):
    """Nine fresh lists to one rating, in a process of its own."""
    fresh = fresh_path(users)

    def request_of(number):
        if number % 10:
            return fresh(number), None
        rating = {"user_id": random.choice(users), "item_id": random.choice(items), "rating": 4}
        return "/ratings", json.dumps(rating)

    pipe.send(answers_at(port, rate, request_of, lambda _: is_over.value))


def call(api, route, path, body):
    with api.http.stream(route.split()[0], path, content=body, timeout=120) as response:
        assert response.is_success, (route, response.read())
        for _ in response.iter_raw():
            pass


def thirty_at_once(api, users):
    paths = [f"/users/{user}/recommendations?k=1000&diversity=0.5" for user in users[:30]]
    with ThreadPoolExecutor(len(paths)) as pool:
        list(pool.map(partial(call, api, "GET", body=None), paths))


def stall(api, count, sent, seconds=2):
    """Clients that send these bytes, and then neither send nor read."""
    with ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(socket.create_connection(("127.0.0.1", api.port))).sendall(sent)
        time.sleep(seconds)


def posting(path, body, length=None):
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {length or len(body)}\r\n\r\n"
    return head.encode() + body


def locked_row(api):
    rating = {"user_id": "locked", "item_id": costly.NEW_ITEMS[0], "rating": 4}
    api.http.post("/ratings", json=rating).raise_for_status()
    with open_database(load_settings()) as database, database.write() as connection:
        connection.execute(select(users_table).filter_by(id="locked").with_for_update())
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(lambda _: api.http.post("/ratings", json=rating), range(8)))
    assert {answer.status_code for answer in answers} == {503}


def hardships(api, users, items, args):
    """Each one's name, and a function that causes it."""
    batch = json.dumps({"user_ids": users[:100], "k": 1000, "titles": True}).encode()
    unread = posting("/recommendations/batch", batch)
    unfinished = posting("/ratings", b" " * (limits.BODY_BYTES - 1), limits.BODY_BYTES)
    yield "Nothing", partial(time.sleep, 2)
    yield "1,000 silent connections", partial(stall, api, 1000, b"")
    yield "600 bodies that never come", partial(stall, api, 600, posting("/ratings", b"", 100))
    yield "15 large bodies that never end", partial(stall, api, 15, unfinished)
    yield "6 clients that never read a batch of lists", partial(stall, api, 6, unread, 5)
    yield "30 lists of 1,000 with diversity, at once", partial(thirty_at_once, api, users)
    if not args.sqlite:  # it has no row locks
        yield "A locked row", partial(locked_row, api)
    runs = api.http.get("/models").json()["runs"]
    earlier = [run["version"] for run in runs if run["has_bundle"]][1]
    requests = list(costly.requests(users, items, earlier))
    paths = api.http.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert not (missing := routes - {route for route, *_ in requests}), f"add {missing}"
    for request in requests:
        yield f"`{request[0]}`", partial(call, api, *request)


@contextmanager
def beside_load(api, rate, users, items):
    """The list that it yields then holds the rows of `answers_at`."""
    context = multiprocessing.get_context("fork")
    is_over, (ours, theirs), rows = context.Value("b", lock=False), context.Pipe(), []
    arguments = (api.port, rate, users, items, is_over, theirs)
    context.Process(target=ordinary_load, args=arguments, daemon=True).start()
    theirs.close()
    time.sleep(1)
    yield rows
    is_over.value = True
    rows.append(ours.recv())


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of hardships' names")
    args, windows = parser.parse_args(), []
    with filled_store(args), Api(api_key=KEY, admin_key=ADMIN_KEY) as api:
        if not args.prepared:
            siren("train", "--force", "--override-gate")  # so that there is one to swap to
        users, items = ([i for i in ids if i.isdigit()] for ids in sample_ids(api))
        api.http.put("/items", json=costly.new_items(), timeout=60).raise_for_status()
        for path, body in costly.histories(items):
            api.http.post(path, json=body, timeout=60).raise_for_status()
        # A list costs more for a user with events, and a hardship gives most users some.
        views = [{"user_id": u, "item_id": random.choice(items), "event": "view"} for u in users]
        api.http.post("/events", json=views, timeout=60).raise_for_status()
        causes = [
            (name, cause)
            for name, cause in hardships(api, users, items, args)
            if any(part in name for part in args.only)
        ]
        peak = [peak_rate(api.url, "mixed", users, items, 3) for _ in range(2)][-1]
        with beside_load(api, peak / 2, users, items) as measured:
            for name, cause in causes:
                started = time.monotonic()
                cause()
                took = time.monotonic() - started
                time.sleep(max(SHORTEST_SECONDS - took, 0.3))
                is_ready = api.http.get("/health/ready").json()["status"] == "ok"
                megabytes = peak_megabytes(api.process)
                windows.append((name, started, time.monotonic(), took, is_ready, megabytes))
        api.kill()  # with the training that the last request started
    return report(measured[0], windows, peak)


def report(rows, windows, peak):
    show("Beside", "Its seconds", "p99 ms", "Slowest ms", "Failed or degraded", "Ready", "Peak MB")
    due, milliseconds, is_good = rows.T
    for name, started, ended, took, is_ready, megabytes in windows:
        during = (due >= started) & (due < ended)
        p99, slowest = np.percentile(milliseconds[during], [99, 100])
        failed = np.count_nonzero(is_good[during] == 0)
        figures = (f"{took:.2f}", f"{p99:.0f}", f"{slowest:.0f}", failed)
        show(name, *figures, "ok" if is_ready else "no", f"{megabytes:.0f}")
    p99, failed = np.percentile(milliseconds, 99), np.count_nonzero(is_good == 0)
    print(f"{len(rows):,} requests at {peak / 2:,.0f}/s: p99 {p99:.0f} ms, {failed} failed")
    always_ready = all(window[4] for window in windows)
    return p99 < MOST_P99_MS and not failed and always_ready and megabytes < MOST_MEGABYTES


if __name__ == "__main__":
    sys.exit(not main())
