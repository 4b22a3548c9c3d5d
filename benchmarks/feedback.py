"""What stored feedback costs: posts, a list for a user with many views, and the counts' lag."""

import json
import random
import statistics
import time

import numpy as np

from harness import KEY, filled_store, parser_for, peak_rate, sample_ids, show, spread
from siren_service import limits
from support.servers import wait_until
from support.service import Api, ids

VIEWS = (100, 100_000)


def post_views(api, user, items, count):
    for start in range(0, count, limits.BATCH):
        size = min(limits.BATCH, count - start)
        views = [
            {"user_id": user, "item_id": i, "event": "view"} for i in random.choices(items, k=size)
        ]
        api.http.post("/events", content=json.dumps(views)).raise_for_status()


def list_milliseconds(api, user, items):
    """The median for a list that is asked for right after a new view."""
    times = []
    for _ in range(100):
        post_views(api, user, items, 1)
        times.append(api.http.get(f"/users/{user}/recommendations").raise_for_status().elapsed)
    return 1000 * statistics.median(times).total_seconds()


def lag_seconds(writer, reader, users):
    """From a burst of purchases on one worker to the item's place in another's trending list."""
    item = f"hit-{time.time_ns()}"
    bought = [{"user_id": user, "item_id": item, "event": "purchase"} for user in users]
    writer.http.post("/events", json=bought).raise_for_status()
    started = time.perf_counter()
    wait_until(lambda: item in ids(reader.client.trending(k=100)))
    return time.perf_counter() - started


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--seconds", type=int, default=2, help="for each rate")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with filled_store(args), Api(api_key=KEY) as api, Api(api_key=KEY) as other:
        users, items = sample_ids(api)
        lags = [lag_seconds(api, other, users[:3000]) for _ in range(args.rounds)]
        show("Lag of trending on another worker", f"{spread(lags)} s")
        for distinct in (100, len(items)):
            for views in VIEWS if distinct == 100 else VIEWS[-1:]:
                user = f"viewer-{time.time_ns()}"
                post_views(api, user, items[:distinct], views)
                milliseconds = list_milliseconds(api, user, items[:distinct])
                show(
                    f"A list after {views:,} views of {distinct:,} items", f"{milliseconds:.1f} ms"
                )
        rates = np.array(
            [
                [peak_rate(api.url, name, users, items, args.seconds) for name in ("post", "event")]
                for _ in range(args.rounds)
            ]
        )
        show("POST /ratings", f"{np.median(rates[:, 0]):,.0f}/s")
        show("POST /events against it", f"{spread(100 * rates[:, 1] / rates[:, 0])} %")


if __name__ == "__main__":
    main()
