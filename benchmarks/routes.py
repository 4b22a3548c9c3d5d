"""Every route, one request at a time: the median milliseconds, and its ratio to /health/live."""

import http.client
import itertools
import json
import random
import statistics
import time

from harness import ADMIN_KEY, KEY, filled_store, parser_for, sample_ids, show
from support.service import Api

HEAVY, HEAVY_RATINGS = "benchmark-heavy", 10_000
REPEATS, SECONDS_EACH = 30, 0.5


def requests(users, items):
    """Each route's label, and a function from a serial number to its method, path and body."""
    run = time.time()

    def get(template):
        return lambda n: ("GET", filled(template, n), None)

    def send(method, template, body):
        return lambda n: (method, filled(template, n), body(n))

    def filled(template, n):
        user, item = users[n * 7919 % len(users)], items[n * 7919 % len(items)]
        return template.format(user=user, item=item, new=f"benchmark-{run}-{n}")

    def ratings(count, **user):
        return [{"item_id": item, "rating": 4, **user} for item in random.sample(items, count)]

    fresh = "/recommendations?exclude={new}"
    for who, user in (("", "{user}"), (", 10,000 ratings", HEAVY)):
        yield f"A list{who}", get(f"/users/{user}{fresh}")
        yield (
            f"A list with reasons and titles{who}",
            get(f"/users/{user}{fresh}&explain=1&titles=1"),
        )
        rank = send("POST", f"/users/{user}/rank", lambda n: {"item_ids": items[:500]})
        yield f"Rank 500 candidates{who}", rank
        yield f"Similar users{who}", get(f"/users/{user}/similar")
        yield f"A page of ratings{who}", get(f"/users/{user}/ratings")
    yield "A list with diversity", get(f"/users/{{user}}{fresh}&diversity=0.3")
    yield "A list in a category", get(f"/users/{{user}}{fresh}&category=Drama")
    yield "A list of 1,000", get(f"/users/{{user}}{fresh}&k=1000")
    yield "A visitor's list", send("POST", "/recommendations", lambda n: {"ratings": ratings(20)})
    many = send(
        "POST",
        "/recommendations/batch",
        lambda n: {"user_ids": users[:100], "exclude": [f"{run}-{n}"]},
    )
    yield "Lists for 100 users", many
    rows = [{}, {"source": "similar"}, {"source": "trending"}, {"category": ["Drama"]}]
    page = send(
        "POST", "/recommendations/page", lambda n: {"user_id": filled("{user}", n), "rows": rows}
    )
    yield "A page of four rows", page
    yield "Trending", get("/trending?exclude={new}")
    yield "Similar items", get("/items/{item}/similar?exclude={new}")
    yield "An item's audience", get("/items/{item}/audience")
    for path in (
        "/items/{item}",
        "/items",
        "/items?search=star",
        "/attributes",
        "/users",
        "/results",
        "/models",
        "/metrics",
        "/overview",
    ):
        yield f"`GET {path}`", get(path)
    yield "Put an item", send("PUT", "/items/{new}", lambda n: {"title": "New"})
    yield "Delete an item", send("DELETE", "/items/{new}", lambda n: None)
    yield (
        "Put 1,000 items",
        send(
            "PUT",
            "/items",
            lambda n: [
                {"item_id": f"benchmark-{at}", "title": str(n), "available": False}
                for at in range(1000)
            ],
        ),
    )
    yield (
        "Post a rating",
        send(
            "POST",
            "/ratings",
            lambda n: {"user_id": filled("{new}", n), "item_id": items[0], "rating": 4},
        ),
    )
    yield "Delete a rating", send("DELETE", f"/users/{{new}}/ratings/{items[0]}", lambda n: None)
    yield (
        "Post 1,000 ratings",
        send("POST", "/ratings", lambda n: ratings(1000, user_id=filled("{new}", n))),
    )
    event = {"item_id": items[0], "event": "view"}
    yield (
        "Post an event",
        send("POST", "/events", lambda n: event | {"user_id": filled("{new}", n)}),
    )
    yield "Erase that user", send("DELETE", "/users/{new}", lambda n: None)


def median_milliseconds(connection, request, before=None):
    headers = {"Authorization": f"Bearer {ADMIN_KEY}", "Content-Type": "application/json"}
    times = []
    for method, path, body in map(request, range(REPEATS)):
        body = None if body is None else json.dumps(body).encode()
        if before:
            before()
        started = time.perf_counter()
        connection.request(method, path, body, headers)
        answer = connection.getresponse()
        content = answer.read()
        times.append(time.perf_counter() - started)
        assert answer.status < 300, (path, content)
        if method == "GET" and sum(times) > SECONDS_EACH:
            break
    return 1000 * statistics.median(times)


def main():
    args = parser_for(__doc__).parse_args()
    with filled_store(args), Api(api_key=KEY, admin_key=ADMIN_KEY) as api:
        users, items = sample_ids(api)
        items = [item for item in items if not item.startswith("benchmark-")]
        # A small catalogue lacks 10,000 items, and rating the rest creates them.
        rated = itertools.chain(items[200:], map("benchmark-rated-{}".format, itertools.count()))
        api.client.rate_many(
            {"user_id": HEAVY, "item_id": item, "rating": random.randint(1, 5)}
            for item in itertools.islice(rated, HEAVY_RATINGS)
        )
        time.sleep(3)  # for the worker to count and credit those
        connection = http.client.HTTPConnection("127.0.0.1", api.port)
        floor = median_milliseconds(connection, lambda n: ("GET", "/health/live", None))
        show("`GET /health/live`", f"{floor:.1f} ms", "1")
        for label, request in requests(users, items):
            milliseconds = median_milliseconds(connection, request)
            show(label, f"{milliseconds:.1f} ms", f"{milliseconds / floor:.0f}")
        milliseconds = median_milliseconds(
            connection,
            lambda n: ("GET", f"/users/{HEAVY}/recommendations", None),
            before=lambda: api.client.rate(HEAVY, items[200], 5),
        )
        label = "A list just after a rating, 10,000 ratings"
        show(label, f"{milliseconds:.1f} ms", f"{milliseconds / floor:.0f}")
        api.client.erase_user(HEAVY)


if __name__ == "__main__":
    main()
