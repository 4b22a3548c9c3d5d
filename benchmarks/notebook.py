"""Every call of the Python API, beside the same call of implicit's ALS where it has one.

python benchmarks/notebook.py RATINGS... [--items FILE]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import peers
import siren_model
from accuracy import TUNED_ALS
from harness import show, timed
from siren_service.files.loading import load_ratings, load_texts

CALLS, MANY_USERS, CANDIDATES, K = 200, 500, 500, 20


def frames_of(ratings):
    frame = pd.DataFrame(
        {
            "user_id": np.array(ratings.user_ids, object)[ratings.users],
            "item_id": np.array(ratings.item_ids, object)[ratings.items],
            "rating": ratings.values,
            "timestamp": ratings.times,
        }
    )
    described = [(each, text.title, list(text.tags)) for each, text in ratings.texts.items()]
    items = pd.DataFrame(described, columns=["item_id", "title", "categories"])
    return frame, items if described else None


def compare(label, ours, peer=None, calls=CALLS):
    """Each takes the number of the call."""
    own = statistics.median(timed(ours, n)[1] for n in range(calls))
    with threadpool_limits(1, "blas"):  # as implicit asks
        beside = peer and statistics.median(timed(peer, n)[1] for n in range(calls))
    show(label, f"{1000 * own:.2f} ms", f"{own / beside:.1f}" if peer else "")


def compare_lists(model, als, ratings):
    likes, random = peers.likes_of(ratings), np.random.default_rng(0)
    user_ids, item_ids = np.array(ratings.user_ids, object), np.array(ratings.item_ids, object)
    users = random.integers(len(user_ids), size=max(CALLS, MANY_USERS))
    items = random.choice(len(item_ids), (CALLS, CANDIDATES))
    top = ratings.scale.high

    def als_list(n, **options):
        return als.recommend(users[n], likes[users[n]], K, **options)

    compare("`recommend`", lambda n: model.recommend(user_ids[users[n]], K), als_list)
    for label, options in (
        ("reasons and titles", {"explain": True, "titles": True}),
        ("diversity", {"diversity": 0.3}),
    ):
        compare(
            f"`recommend` with {label}",
            lambda n, options=options: model.recommend(user_ids[users[n]], K, **options),
        )
    compare(
        f"`recommend_many`, {MANY_USERS} users",
        lambda _: model.recommend_many(user_ids[users], K),
        lambda _: als.recommend(users, likes[users], K),
        calls=3,
    )
    compare(
        "`recommend_for`, 20 ratings",
        lambda n: model.recommend_for(dict.fromkeys(item_ids[items[n, :20]], top), K),
        lambda n: als_list(n, recalculate_user=True),
    )
    compare(
        f"`rank`, {CANDIDATES} items",
        lambda n: model.rank(user_ids[users[n]], item_ids[items[n]], K),
        lambda n: als_list(n, items=np.unique(items[n])),
    )
    compare(
        "`similar_items`",
        lambda n: model.similar_items(item_ids[items[n, 0]], K),
        lambda n: als.similar_items(items[n, 0], K),
    )
    compare("`trending`", lambda _: model.trending(K))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ratings", nargs="+", type=Path)
    parser.add_argument("--items", nargs=1, type=Path, default=[])
    args = parser.parse_args()
    (ratings,) = load_ratings([args.ratings], argparse.Namespace())
    if args.items:
        ratings = ratings.with_catalogue(load_texts(args.items, argparse.Namespace()))
    frame, items = frames_of(ratings)
    als, als_seconds = timed(peers.fit_als, peers.likes_of(ratings), **TUNED_ALS)
    model, seconds = timed(siren_model.fit, frame, items=items, progress=False)
    show("Call", "Median", "Times ALS's")
    show("`fit`", f"{seconds:.1f} s", f"{seconds / als_seconds:.1f}")
    compare_lists(model, als, ratings)
    if items is not None:
        compare("`with_items`", lambda _: model.with_items(items), calls=3)
    with tempfile.TemporaryDirectory() as folder:
        compare("`save`", lambda n: model.save(Path(folder, str(n))), calls=3)
        compare("`load`", lambda n: siren_model.load(Path(folder, str(n))), calls=3)


if __name__ == "__main__":
    main()
