"""A million items with ten attributes: search, a worker's start, and a stream of new prices."""

import csv
import random
import statistics
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import batched

import numpy as np

from generate import write
from harness import (
    KEY,
    empty_store,
    megabytes,
    parser_for,
    peak_rate,
    sample_ids,
    show,
    spread,
    timed,
)
from siren_client import Client
from siren_service.settings import load_settings
from siren_service.store import bulk
from siren_service.store.catalogue import edit_items
from siren_service.store.database import open_database
from support.service import Api, siren

PRICES_PER_SECOND = 1_000
MODELLED = 20_000  # items. Training on a million would take most of the run
REGIONS = ["DE", "FR", "GB", "US", "ES", "IT", "PL", "TR"]


def generated_titles(data, count):
    """As long as films' titles, with their words. One word in five is new, made of two halves."""
    with (data / "ml-latest-small" / "movies.csv").open() as file:
        films = [row["title"].rsplit(" (", 1)[0].split() for row in csv.DictReader(file)]
    words, chance = [word for film in films for word in film], random.Random(0)

    def word():
        first, second = chance.choices(words, k=2)
        return first if chance.random() < 0.8 else first[:4] + second[-4:].lower()

    for _ in range(count):
        name = " ".join(word() for _ in chance.choice(films))
        yield f"{name} ({chance.randrange(1950, 2026)})"


def generated_items(titles):
    chance = random.Random(0)
    for number, title in enumerate(titles):
        attributes = {
            "price": chance.randrange(100, 10_000) / 100,
            "stock": chance.randrange(50),
            "weight": chance.randrange(5_000),
            "brand": f"Brand {chance.randrange(2_000)}",
            "colour": f"Colour {chance.randrange(20)}",
            "seller": f"Seller {chance.randrange(20_000)}",
            "sale": chance.random() < 0.1,
            "adult": chance.random() < 0.02,
            "added": f"{chance.randrange(2015, 2026)}-{chance.randrange(1, 13):02}-01",
            "regions": chance.sample(REGIONS, 3),
        }
        categories = [f"Category {chance.randrange(200)}"]
        yield {
            "item_id": str(number),
            "title": title,
            "categories": categories,
            "attributes": attributes,
        }


def store_items(titles):
    with open_database(load_settings()) as database:
        for edits in batched(generated_items(titles), 5_000, strict=False):
            with database.write() as connection:
                edit_items(connection, edits)
        bulk.analyze(database)


def train_quickly(folder, items):
    """A small model. Its lists are cheap, so the prices' cost shows all the more."""
    item_ids = np.arange(items).repeat(5)
    user_ids = item_ids // 400 * 20 + np.random.default_rng(0).integers(20, size=len(item_ids))
    ratings = {"user_id": user_ids, "item_id": item_ids, "rating": np.full(len(item_ids), 5)}
    siren("import", write(ratings, folder / "ratings.csv"), scale="1:5")
    siren("train", options="live.epochs=1")


def searches(titles, count):
    """What people type, by kind."""
    chance = random.Random(1)
    for title in chance.choices(titles, k=count):
        words = title.split()[:-1]
        name, longest = " ".join(words), max(words, key=len)
        yield "a whole title", title
        yield "one word", chance.choice(words)
        yield "two words in any order", " ".join(chance.sample(words, min(2, len(words))))
        yield "the start of a title", name[: chance.randint(1, len(name))]
        yield "the inside of a word", longest[1:] or longest
        yield "a misspelt title", name.replace(longest, longest[::-1] + "x")


def measure_search(api, titles, count):
    times = defaultdict(list)
    for kind, text in searches(titles, count):
        answer = api.http.get("/items", params={"search": text, "limit": 20}).raise_for_status()
        times[kind].append(answer.elapsed.total_seconds() * 1000)
    times["all of these"] = [each for measured in times.values() for each in measured]
    by_id = [api.http.get("/items/1").elapsed.total_seconds() * 1000 for _ in range(count)]
    for kind, measured in times.items():
        median, p99 = np.percentile(measured, [50, 99])
        ratio = f"{median / statistics.median(by_id):.1f} look-ups by id"
        show(f"Search for {kind}", f"median {median:.1f} ms", ratio, f"p99 {p99:.1f} ms")


@contextmanager
def changing_prices(url, items, per_call):
    """Sends new prices while the block runs. The list that it yields then holds their rate."""
    rate, done = [], threading.Event()

    def send():
        started, sent = time.perf_counter(), 0
        with Client(url, KEY) as client:
            while not done.wait(max(0, started + sent / PRICES_PER_SECOND - time.perf_counter())):
                sent += client.patch_items(
                    {"item_id": random.randrange(items), "attributes": {"price": random.random()}}
                    for _ in range(per_call)
                )
        rate.append(sent / (time.perf_counter() - started))

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield rate
    finally:
        done.set()
        sender.join()


def measure_prices(api, args):
    """The worker that serves the lists takes the prices too."""
    users, items = sample_ids(api, 1_000)
    for request in ("fresh", "repeated"):
        load = (api.url, request, users, items, args.seconds)
        peak_rate(*load)  # fills the caches
        shares, rates = [], []
        for _ in range(args.rounds):
            quiet = peak_rate(*load)
            with changing_prices(api.url, args.items, args.per_call) as rate:
                shares.append(100 * peak_rate(*load) / quiet)
            rates += rate
        show(
            f"{request.capitalize()} lists, {quiet:,.0f}/s",
            f"{spread(shares)}% of that",
            f"beside {statistics.median(rates):,.0f} prices a second",
        )


def main():
    parser = parser_for(__doc__, "a folder that holds ml-latest-small/")
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--searches", type=int, default=200, help="of each kind")
    parser.add_argument("--per-call", type=int, default=100, help="prices in one PATCH")
    parser.add_argument("--seconds", type=int, default=3, help="for each measurement of lists")
    parser.add_argument("--rounds", type=int, default=3, help="with 0, no model is trained")
    args = parser.parse_args()
    titles = list(generated_titles(args.data, args.items))
    with empty_store(args) as folder:
        if not args.prepared:
            if args.rounds:
                train_quickly(folder, min(args.items, MODELLED))
            show("Storing the items", f"{timed(store_items, titles)[1]:.0f} s")
        api, started = Api(api_key=KEY), time.perf_counter()
        with api:
            ready = time.perf_counter() - started
            show("A worker is ready", f"{ready:.1f} s", f"{megabytes(api.process):.0f} MB")
            if args.searches:
                measure_search(api, titles, args.searches)
            if args.rounds:
                measure_prices(api, args)


if __name__ == "__main__":
    main()
