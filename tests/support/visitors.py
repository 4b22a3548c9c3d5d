"""Made-up visitors who use the real API, and keep their own count of what the results must be."""

import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

K = 10
PRICE = 12.5
ELSEWHERE = "found-elsewhere"  # an item that no list shows


def simulate(workers, wants, placement, visits):
    """`wants` has each user's set of items that they would click. Returns the true counts."""
    counts = Counter()
    with ThreadPoolExecutor(8) as pool:
        for own in pool.map(lambda u: _visitor(workers, u, wants[u], placement, visits), wants):
            counts.update(own)
    return counts


def _visitor(workers, user, wanted, placement, visits):
    """Each request goes to any worker, so a click often arrives before its list is written."""
    draw, counts, arms = random.Random(user), Counter(), set()

    def send(path, body=None):
        return draw.choice(workers).post(path, json=body).raise_for_status()

    def act(item_id, kind, **more):
        send("/events", {"user_id": user, "item_id": item_id, "event": kind, **more})

    clicks = 0
    for _ in range(draw.randint(1, visits)):
        answer = send(f"/users/{user}/recommendations", {"k": K, "placement": placement}).json()
        arms.add(answer["arm"])
        if draw.random() < 0.1:
            send(f"/lists/{answer['list_id']}/not-shown")
            continue
        counts["lists"] += 1
        named = {"list_id": answer["list_id"]} if draw.random() < 0.5 else {}
        for position, item in enumerate(answer["items"], 1):
            counts.update([("shown at", position), ("item", item["item_id"])])
            if item["item_id"] in wanted and draw.random() < 0.5 / position**0.5:
                act(item["item_id"], "click", **named)
                counts["click", position] += 1
                clicks += 1
                if draw.random() < 0.3:
                    act(item["item_id"], "purchase", value=PRICE, **named)
                    counts["purchase", position] += 1
    if draw.random() < 0.05:  # it counts for the arm, and for no list
        act(ELSEWHERE, "click")
        clicks += 1
    (arm,) = arms
    counts.update({(arm, "users"): 1, (arm, "converted"): min(clicks, 1), (arm, "events"): clicks})
    return counts


def expected(counts):
    """In the form of `reported`."""
    figures = defaultdict(int)
    for key, count in counts.items():
        if key[0] == "item":
            figures["distinct items"] += 1
        elif count:
            figures[key] = count
            if key[0] == "purchase":
                figures["value"] += PRICE * count
    return dict(figures)


def reported(http, placement, experiment):
    results = http.get("/results", params={"placement": placement}).raise_for_status().json()
    total = results["total"]
    figures = {
        "lists": total["lists"],
        "value": total["value"],
        "distinct items": total["distinct_items"],
        "dropped": results["dropped"],
    }
    for row in results["by_position"]:
        figures["shown at", row["position"]] = row["items_shown"]
        figures |= {(kind, row["position"]): count for kind, count in row["events"].items()}
    for arm in http.get(f"/experiments/{experiment}").raise_for_status().json()["arms"]:
        figures |= {(arm["name"], name): arm[name] for name in ("users", "converted", "events")}
    return {key: value for key, value in figures.items() if value}
