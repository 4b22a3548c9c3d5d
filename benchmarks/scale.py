"""The real commands on generated ratings: 40 for each user and 100 for each item.

The ratings arrive in order of time: the first SIZE, then a hundredth more for each warm retrain.
Every model is scored on the hundredth that follows its own ratings, which it has not seen.
"""

import csv
import io
from collections import defaultdict

import numpy as np

import peers
from feedback import lag_seconds
from generate import generate, write
from harness import KEY, cost_of, empty_store, parser_for, sample_ids, show, spread, timed
from import_speed import bare_copy_out
from siren_model.data import splitting
from siren_model.data.interactions import Interactions
from siren_model.data.popularity import Popularity
from siren_model.data.scale import Scale
from siren_model.data.trend import Trend
from siren_model.evaluation import metrics
from siren_service.settings import load_settings
from support.service import Api, siren

K, SCORED_USERS, BUYERS = 10, 10_000, 3_000
# A fit takes minutes, so the search starts from the best of a wider one at 20 million.
LARGE_SEARCH = {"start": {"regularisation": 200, "alpha": 20, "factors": 256}, "most_trials": 4}
STARS = Scale(1, 5, 3.5)


class Future:
    """What some of the users who were known at row `end` go on to like."""

    def __init__(self, columns, end, step):
        users, items, values = (column[end : end + step] for column in list(columns.values())[:3])
        counts = (values > STARS.like_above) & np.isin(users, columns["user_id"][:end])
        self.likes = defaultdict(set)
        for user, item in zip(users[counts], items[counts], strict=True):
            self.likes[str(user)].add(str(item))
        self.users = np.random.default_rng(0).permutation(list(self.likes))[:SCORED_USERS].tolist()

    def ndcg(self, lists):
        hits = [[item in self.likes[user] for item in lists[user]] for user in self.users]
        relevant = np.array([len(self.likes[user]) for user in self.users])
        return f"nDCG@{K} {metrics.ndcg(np.array(hits), relevant).mean():.4f}"

    def of_active_model(self):
        lists, asked = defaultdict(list), (f"--user={user}" for user in self.users)
        for row in csv.DictReader(io.StringIO(siren("recommend", f"--k={K}", *asked).stdout)):
            lists[row["user_id"]].append(row["item_id"])
        return self.ndcg(lists)


def compare_with_als(columns, size, future, tunes):
    users, items, values, times = (column[:size] for column in columns.values())
    ratings = Interactions.from_codes(
        user_ids=list(map(str, range(users.max() + 1))),
        item_ids=list(map(str, range(items.max() + 1))),
        users=users,
        items=items,
        values=values,
        times=times,
        scale=STARS,
    )
    # The ratings that `siren train` validates on.
    held = splitting.newest(ratings.times, min(0.1, 50_000 / len(ratings)), seed=0)
    search = LARGE_SEARCH if size > 5e6 else {}
    held_out = ratings.select(~held), ratings.select(held)
    settings, tuning = LARGE_SEARCH["start"], 0
    if tunes:
        settings, tuning = timed(peers.tune, peers.als, ratings, split=held_out, **search)
    scores, fitting = timed(peers.als, peers.likes_of(ratings), **settings)
    trending = Trend.untuned(1.0).of(Popularity.of(ratings.edges))
    rows = np.searchsorted(ratings.user_ids, future.users)
    for name, cost, scorer in (
        (f"ALS, {settings}", f"{fitting:.1f} s, after {tuning:.0f} s of tuning", scores),
        ("Trending", "", lambda rows: np.tile(trending, (len(rows), 1))),
    ):
        lists = np.array(ratings.item_ids)[peers.top_items(scorer, ratings, rows, K)]
        show(name, cost, future.ndcg(dict(zip(future.users, lists, strict=True))))


def main():
    parser = parser_for(__doc__, data=None)
    parser.add_argument("size", type=lambda text: int(float(text)), help="such as 2e7")
    parser.add_argument("--retrains", type=int, default=10)
    parser.add_argument("--only", choices=("siren", "als"))
    parser.add_argument("--untuned", action="store_true", help="fit ALS where the search starts")
    args = parser.parse_args()
    size, step = args.size, args.size // 100
    columns = generate(size + (args.retrains + 1) * step, size // 40, size // 100)
    future = Future(columns, size, step)
    if args.only != "siren":
        compare_with_als(columns, size, future, tunes=not args.untuned)
    if args.only == "als":
        return
    with empty_store(args) as folder:
        file = folder / "ratings.csv"
        show("`siren import`", cost_of("import", write(columns, file, slice(size))))
        show("`siren train`", cost_of("train"), future.of_active_model())
        for command in ("recommend --all", "export", "train", "models list", "scale"):
            show(f"`siren {command}`", cost_of(*command.split()))
        if not args.sqlite:
            show("A bare `COPY` out", f"{timed(bare_copy_out, 'ratings')[1]:.1f} s")
        bundle = (load_settings().home / "models").glob("*/*")
        show("A bundle", f"{sum(file.stat().st_size for file in bundle) / 1e6:,.0f} MB")
        for end in range(size + step, size + (args.retrains + 1) * step, step):
            siren("import", write(columns, file, slice(end - step, end)))
            future = Future(columns, end, step)
            show(f"`siren train` at {end:,}", cost_of("train"), future.of_active_model())
        if args.retrains > 1:
            show("`siren train --cold`", cost_of("train", "--cold"), future.of_active_model())
        with Api(api_key=KEY) as api, Api(api_key=KEY) as other:
            users, _ = sample_ids(api, BUYERS)
            lags = [lag_seconds(api, other, users) for _ in range(5)]
        show("Lag of trending on another worker", f"{spread(lags)} s")


if __name__ == "__main__":
    main()
