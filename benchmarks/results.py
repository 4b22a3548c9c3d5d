"""Results and experiments: the statistics' error rates, exact counts, and what logging costs."""

import csv
import random
import statistics
import time
from collections import defaultdict
from functools import partial

import numpy as np

from harness import KEY, empty_store, filled_store, parser_for, peak_rate, sample_ids, show, timed
from siren_service.results import crediting, tracker
from siren_service.results.impression_log import store_lists
from siren_service.settings import load_settings
from siren_service.store.database import open_database
from siren_service.store.results_queue import NewFeedback, queue_feedback
from siren_service.store.sql import MICROSECONDS
from support import visitors
from support.servers import wait_until
from support.service import Api, siren
from support.simulated_experiments import converting_days, first_winner, heavy_tailed_days

EVEN = (0.5, 0.5)
PLACEMENTS = ("home", "product", "cart", "search", "e-mail")
KINDS = ("view", "click", "cart", "purchase")


def error_rates(args):
    """A thousand simulated experiments of each kind, looked at daily for 30 days."""
    draw, metrics = np.random.default_rng(0), ("conversion", "events", "value")
    for shares in (EVEN, (0.9, 0.1), (0.25,) * 4):
        wrong = np.zeros(len(metrics))
        for _ in range(1_000):
            days = list(heavy_tailed_days(draw, 20_000, shares))
            wrong += [first_winner(days, shares, metric) is not None for metric in metrics]
        rates = (f"{m}: {count / 1_000:.1%}" for m, count in zip(metrics, wrong, strict=True))
        show(f"A false winner, shares {shares}", *rates)
    found = [first_winner(converting_days(draw, 40_000, (0.1, 0.11)), EVEN) for _ in range(1_000)]
    show("A lift of 10% on 10% is found", f"{found.count(1) / 1_000:.1%}")


def visits(args):
    """ML-1M's users click on the films that they liked in a fold that the model has not seen."""
    held_out, *folds = sorted((args.data / "ml-1m").glob("fold*.csv"))
    wants = defaultdict(set)
    with held_out.open() as file:
        for user, item, stars, *_ in csv.reader(file):
            if stars in ("4", "5"):
                wants[user].add(item)
    with empty_store(args):
        if not args.prepared:
            siren("import", *folds)
            siren("train")
        with Api(access_log=False) as one, Api(access_log=False) as two:
            workers, name = (one.http, two.http), f"visits-{time.time_ns()}"
            arms = [{"name": "trending", "source": "trending"}, {"name": "model"}]
            one.http.put(f"/placements/{name}", json={}).raise_for_status()
            for http in workers:
                plan = {"goal": "click", "placement": name, "arms": arms}
                http.put(f"/experiments/{name}", json=plan).raise_for_status()
            expected = visitors.expected(visitors.simulate(workers, wants, name, visits=3))
            wait_until(lambda: visitors.reported(one.http, name, name) == expected)
            one.http.post(f"/experiments/{name}/stop")
            show(f"{len(wants):,} visitors", f"all {len(expected)} counts are the simulation's")
            print(siren("results", "--by=source", f"--placement={name}").stdout)
            print(siren("results", f"--experiment={name}").stdout)


def logging_cost(args):
    """Two servers take turns, so that a slow spell of the machine falls on both."""
    with filled_store(args), Api(api_key=KEY) as on, Api(api_key=KEY, impressions=False) as off:
        load = (*sample_ids(on), args.seconds)

        def rate(api, kind):
            found = peak_rate(api.url, kind, *load)
            time.sleep(0.7)  # the last batch is written on its own time, not on the other's
            return found

        for kind in ("repeated", "fresh"):
            rates = np.array(
                [[rate(api, kind) for api in (on, off)] for _ in range(args.rounds + 1)]
            )
            logged, unlogged = rates[1:].T  # the first round fills the caches
            ratios = logged / unlogged
            show(
                f"{kind} lists",
                f"{np.median(logged):,.0f}/s logged, {np.median(unlogged):,.0f}/s not",
                f"{np.median(ratios):.0%} ({ratios.min():.0%} to {ratios.max():.0%})",
            )
        show("Dropped", on.http.get("/results").json()["dropped"])


def page(args):
    """Thirty days, a model a day, five placements, 100,000 items, and feedback on 2% of lists."""
    with empty_store(args):
        settings = load_settings()
        with open_database(settings) as database:
            for done in range(0, args.impressions, 50_000):
                _add_lists(database, settings, done, args.impressions)
        with Api() as api:
            get = partial(api.http.get, "/results")
            seconds = [timed(get)[1] for _ in range(7)]
            total = get().json()["total"]
    show(
        f"GET /results over {total['lists']:,} lists, {sum(total['events'].values()):,} events",
        f"{seconds[0]:.2f} s at first, then {statistics.median(seconds):.2f} s",
    )


def _add_lists(database, settings, done, total):
    """The next 50,000, through the code that workers use."""
    span = 29 * 86_400 * MICROSECONDS
    start, pool = time.time_ns() // 1000 - span, [str(n) for n in range(100_000)]
    shown = [random.sample(pool, 20) for _ in range(5_000)]
    batch = []
    for n in range(done, done + 50_000):
        at, user = start + span * n // total, str(random.randrange(200_000))
        source = "personal" if n % 7 else "trending"
        model = f"model-{30 * n // total}"
        batch.append((at, user, PLACEMENTS[n % 5], model, source, random.choice(shown), 0, None))
    feedback = [
        NewFeedback(user, random.choice(item_ids), random.choice(KINDS), at + 1, 9.5, None)
        for at, user, _, _, _, item_ids, _, _ in random.sample(batch, 1_000)
    ]
    with database.write() as connection:
        store_lists(connection, random.randrange(10**9), settings.timezone, batch)
        queue_feedback(connection, feedback)
        tracker.keep_up(connection, settings)
    crediting.catch_up(database, settings)


def main():
    parts = {"statistics": error_rates, "visitors": visits, "logging": logging_cost, "page": page}
    parser = parser_for(__doc__)
    parser.add_argument("--only", choices=parts, help="one part instead of all")
    parser.add_argument("--seconds", type=int, default=4, help="for each rate")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--impressions", type=int, default=10_000_000, help="to add for `page`")
    args = parser.parse_args()
    for part in [parts[args.only]] if args.only else parts.values():
        part(args)


if __name__ == "__main__":
    main()
