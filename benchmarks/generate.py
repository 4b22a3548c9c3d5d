"""Seeded ratings that behave like a real site's, as CSV in order of time.

    python benchmarks/generate.py OUT.csv --ratings 2e7 --users 5e5 --items 2e5

Users' activity and items' appeal follow power laws. Items fall into clusters, and a user has four
favourite clusters and one that they keep trying and dislike. Over two years, items are released,
peak and fade, and each user's first favourite gives way to the last.
"""

import argparse
from pathlib import Path

import duckdb
import numpy as np

START, SPAN, PERIODS = 1_700_000_000, 2 * 365 * 86_400, 48
ITEMS_PER_CLUSTER = 400
FEWEST, MOST = 5, 3_000  # ratings by one user
# Where a rating comes from: the four favourites, the disliked cluster, or anywhere.
SOURCES = (0.25, 0.2, 0.15, 0.1, 0.1, 0.2)
MEAN_STARS = np.array([4.3, 4.2, 4.1, 4.0, 1.9, 3.2])
SPARE = 1.6  # some draws repeat a pair


def generate(ratings, users, items, seed=0):
    """Columns of `ratings` distinct pairs, oldest first."""
    random = np.random.default_rng(seed)
    clusters = max(items // ITEMS_PER_CLUSTER, 8)
    edges = np.linspace(0, items, clusters + 1).astype(int)
    appeal = (0.02 + random.pareto(1.2, items)).clip(max=items / 50)
    release = random.uniform(-3, 1, items)

    activity = (1 + random.pareto(1.5, users)).clip(max=MOST / FEWEST)
    spare = activity - 1
    counts = FEWEST + random.poisson(spare * (SPARE * ratings - FEWEST * users) / spare.sum())
    user = np.repeat(np.arange(users, dtype=np.int32), counts.clip(max=min(MOST, items // 2)))
    joined = random.uniform(-0.5, 1, users).clip(0, 0.98)
    when = joined[user] + random.random(len(user)) * (1 - joined[user])
    source = random.choice(len(SOURCES), len(user), p=SOURCES).astype(np.int8)

    # Neighbouring clusters are related: a user's first three favourites lie close together.
    fame = np.arange(1, clusters + 1) ** -0.6
    tastes = random.choice(random.permutation(clusters), (users, 6), p=fame / fame.sum())
    tastes[:, 1:3] = (tastes[:, :1] + random.integers(-4, 5, (users, 2))) % clusters
    moved_on = (source == 0) & (random.random(len(user)) < when)
    cluster = tastes[user, np.where(moved_on, 3, source)]
    anywhere = source == len(SOURCES) - 1

    item, period_of = np.empty(len(user), np.int32), (when * PERIODS).astype(np.int8)
    for period in range(PERIODS):
        age, rows = (period + 1) / PERIODS - release, np.flatnonzero(period_of == period)
        line = np.append(0, np.cumsum(appeal * (age > 0) * (1 + 4 * np.exp(-age.clip(0) / 0.1))))
        low = np.where(anywhere[rows], 0, line[edges[cluster[rows]]])
        high = np.where(anywhere[rows], line[-1], line[edges[cluster[rows] + 1]])
        item[rows] = line.searchsorted(random.uniform(low, high), side="right") - 1

    kept = np.unique(user.astype(np.int64) * items + item, return_index=True)[1]
    kept = random.permutation(kept)[:ratings]
    # The catalogue is as large as was asked for: someone has tried each item.
    untried = np.flatnonzero(np.bincount(item[kept], minlength=items) == 0)
    item[kept[anywhere[kept]][: len(untried)]] = untried
    kept = kept[np.argsort(when[kept])]
    user, item = user[kept], item[kept]
    stars = MEAN_STARS[source[kept]] + random.normal(0, 0.7, len(kept))
    stars += random.normal(0, 0.4, items)[item] + random.normal(0, 0.3, users)[user]
    return {
        "user_id": user,
        "item_id": random.permutation(items).astype(np.int32)[item],
        "rating": stars.round().clip(1, 5).astype(np.int8),
        "timestamp": START + (when[kept] * SPAN).astype(np.int64),
    }


def write(columns, path, rows=slice(None)):
    connection = duckdb.connect()
    connection.register("given", {name: values[rows] for name, values in columns.items()})
    connection.table("given").write_csv(str(path))
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    for name, default in {"ratings": 2e6, "users": 5e4, "items": 2e4, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=lambda text: int(float(text)), default=int(default))
    args = parser.parse_args()
    write(generate(args.ratings, args.users, args.items, args.seed), args.out)


if __name__ == "__main__":
    main()
