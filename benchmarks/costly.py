"""The most expensive legal request of every route, for faults.py."""

import json
import random
from urllib.parse import urlencode

from siren_model.ranking import filters, options
from siren_service import limits
from siren_service.serving import pages

HEAVY, VIEWER = "heavy", "viewer"  # they have 50,000 ratings, and 100,000 views
WORDS = [f"word{n}" for n in range(5_000)]
NEW_ITEMS = [f"new-{n}" for n in range(limits.BATCH)]


def new_items():
    """A body of nearly the greatest size, in which every text and price is new."""
    return [
        {
            "item_id": item_id,
            "title": " ".join(random.choices(WORDS, k=4)),
            "description": " ".join(random.choices(WORDS, k=20)),
            "categories": [f"category-{n % 1000}"],
            "attributes": {"price": random.randrange(100), "brand": f"brand-{n % 500}"},
        }
        for n, item_id in enumerate(NEW_ITEMS)
    ]


def histories(items):
    """The posts that make the two large accounts."""
    rated = [*items[1000:], *(f"rated-{n}" for n in range(50_000))][:50_000]
    for start in range(0, len(rated), limits.BATCH):
        some = rated[start : start + limits.BATCH]
        yield "/ratings", [{"user_id": HEAVY, "item_id": i, "rating": 5} for i in some]
    for day in range(10):
        view = {"user_id": VIEWER, "event": "view"}
        viewed = enumerate(random.choices(items + NEW_ITEMS, k=limits.BATCH))
        at = 1.7e9 + day * 86_400
        yield "/events", [view | {"item_id": i, "timestamp": at + n} for n, i in viewed]


def requests(users, items, version):
    """Each is a route, the path to call and the body. Later ones rely on earlier ones."""
    prices = " or ".join(f"price == {n}" for n in range(filters.MOST_COMPARISONS))
    rules = {
        "k": options.MOST_K,
        "diversity": 0.5,
        "explain": True,
        "titles": True,
        "filter": f"not ({prices})",
        "boosts": [
            {"filter": f"price > {n * 9}", "factor": 2 if n % 2 else 0.5}
            for n in range(options.MOST_BOOSTS)
        ],
        "pins": [{"item_id": i, "position": n + 1} for n, i in enumerate(items[:100])],
        "max_per": {"brand": 2, "categories": 500},
        "rotate": 90,
    }
    query = urlencode({n: v if n == "filter" else json.dumps(v) for n, v in rules.items()})
    everything = rules | {"exclude": [f"absent-{n}" for n in range(options.MOST_EXCLUDED)]}
    many = (items + NEW_ITEMS)[: limits.BATCH]
    ratings = [{"item_id": i, "rating": random.randint(1, 5)} for i in many]
    events = [{"item_id": i, "event": "view"} for i in many]
    person = {"user_id": VIEWER, "ratings": ratings, "events": events}
    by_many = [{"user_id": user} for user in random.choices(users, k=limits.BATCH)]
    rows = [rules | {"k": pages.MOST_ITEMS // pages.MOST_ROWS}] * pages.MOST_ROWS
    batch = {"user_ids": [HEAVY, VIEWER, *users[: limits.USERS_PER_CALL - 2]], "k": 200}
    plan = {"goal": "click", "arms": [{"name": "a"}, {"name": "b", "source": "trending"}]}
    page, item, k = f"limit={limits.PAGE}", items[1000], f"k={options.MOST_K}"
    for route, suffix, body in [
        ("GET /users/{user_id}/recommendations", query, None),
        ("POST /users/{user_id}/recommendations", "", everything),
        ("POST /users/{user_id}/rank", "", everything | {"item_ids": many, "k": limits.BATCH}),
        ("POST /recommendations", "", everything | person),
        ("POST /recommendations/batch", "", batch | {"explain": True, "titles": True}),
        ("POST /recommendations/page", "", person | {"rows": rows}),
        ("GET /trending", f"{query}&user_id={VIEWER}", None),
        ("POST /trending", "", everything | {"user_id": HEAVY}),
        ("GET /items/{item_id}/similar", f"{query}&user_id={VIEWER}", None),
        ("POST /items/{item_id}/similar", "", everything | {"user_id": HEAVY}),
        ("GET /users/{user_id}/similar", k, None),
        ("GET /items/{item_id}/audience", k, None),
        ("POST /ratings", "", list(map(dict.__or__, by_many, ratings, strict=True))),
        ("POST /events", "", list(map(dict.__or__, by_many, events, strict=True))),
        ("GET /users", page, None),
        ("GET /users/{user_id}/ratings", page, None),
        ("GET /users/{viewer}/events", page, None),
        ("PUT /items", "", new_items()),
        ("PATCH /items", "", new_items()),
        ("GET /items", f"{page}&search=word", None),
        ("GET /attributes", "limit=100000", None),
        ("PUT /items/{item_id}", "", {"description": " ".join(WORDS)[:10_000]}),
        ("PATCH /items/{item_id}", "", {"attributes": {f"a{n}": n for n in range(90)}}),
        ("GET /items/{item_id}", "", None),
        ("PUT /placements/{name}", "", rules),
        ("GET /placements", "", None),
        ("GET /placements/{name}", "", None),
        ("DELETE /placements/{name}", "", None),
        ("PUT /experiments/{name}", "", plan),
        ("GET /experiments", "", None),
        ("GET /experiments/{name}", "", None),
        ("POST /experiments/{name}/stop", "", None),
        ("POST /experiments/{name}/adopt", "", {"arm": "a"}),
        ("DELETE /experiments/{name}", "", None),
        ("GET /results", "", None),
        ("POST /lists/{list_id}/not-shown", "", None),
        ("GET /overview", "", None),
        ("GET /serving", "", None),
        ("GET /metrics", "", None),
        ("GET /health/live", "", None),
        ("GET /health/ready", "", None),
        ("DELETE /users/{user_id}/ratings/{item_id}", "", None),
        ("POST /users/{user_id}/merge", "", {"from": VIEWER}),
        ("DELETE /users/{user_id}/events", "event=view", None),
        ("DELETE /users/{user_id}", "", None),
        ("DELETE /items/{item_id}", "", None),
        ("DELETE /items", urlencode({"id": NEW_ITEMS[:4_500]}, doseq=True), None),
        ("GET /models", "limit=1000", None),
        ("POST /models/{version}/activate", "", None),
        ("POST /models/rollback", "", None),
        ("POST /models/release", "", None),
        ("POST /models/retrain", "", {"force": True, "cold": True}),
    ]:
        names = {"user_id": HEAVY, "viewer": VIEWER, "name": "costly", "version": version}
        path = route.split()[1].format(item_id=item, list_id="1799000000000000-42", **names)
        route = route.replace("{viewer}", "{user_id}")
        yield route, f"{path}?{suffix}", None if body is None else json.dumps(body).encode()
