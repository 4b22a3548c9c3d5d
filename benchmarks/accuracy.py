"""The table of docs/accuracy.md: the default recipe on real data, beside its targets and peers.

    python benchmarks/accuracy.py DATA [ROW...] [--set NAME=VALUE]...

DATA holds the folders that docs/accuracy.md names. Every list of ours comes from the encoder,
index and filter that serve requests. Peers are tuned on a tenth of the training ratings.
"""

import argparse
from functools import cache, partial
from pathlib import Path

import numpy as np

import peers
from harness import empty_store, show, timed
from movielens import read_fold
from siren_model.bundle.model import Model
from siren_model.data import splitting
from siren_model.data.history import History
from siren_model.evaluation.protocol import Protocol
from siren_model.ranking.scorer import Scorer
from siren_model.settings import Settings
from siren_model.training import train
from siren_service.files.loading import load_ratings
from support.service import siren

STEERED_USERS = UNSEEN_USERS = 1_000
REVEALED, NEIGHBOURS = 5, 10
TUNED_ALS = {"regularisation": 100, "alpha": 10, "factors": 256}


def of_users(ratings, user_ids):
    return ratings.select(np.isin(ratings.user_ids, user_ids)[ratings.users]).compact()


def score(protocol, items):
    return protocol.score("", items)[0]


class Benchmark:
    def __init__(self, data, settings, without_peers):
        self.data, self.settings, self.without_peers = data, settings, without_peers
        self.fold = cache(partial(read_fold, data, 1))

    def read(self, *names):
        return load_ratings([[self.data / name] for name in names], argparse.Namespace())

    def fit(self, ratings):
        settings = self.settings
        return Model.from_fitted(train(ratings, settings, progress=False), ratings, settings)

    def accuracy(self, name, past, future, k, target=None):
        """Without a target, the better of the two tuned peers is the target."""
        protocol = Protocol(past, future, [k])
        model = self.fit(protocol.train)
        ours = score(protocol, protocol.lists(model).items)
        others = {"trending": score(protocol, protocol.lists(None, model.trend).items).ndcg}
        for peer in () if target or self.without_peers else (peers.als, peers.ease):
            scores = peer(peers.likes_of(past), **peers.tune(peer, past, k))
            lists = peers.top_items(scores, past, protocol.train_users, k)
            others[peer.__name__.upper()] = score(protocol, lists).ndcg
        beside = ", ".join(f"{other} {ndcg:.4f}" for other, ndcg in others.items())
        show(f"{name}, nDCG@{k}", f"{ours.ndcg:.4f}", target or "the better peer", beside)
        return model, ours

    def split_files(self, name, target):
        past, future = self.read(f"{name}/train.txt", f"{name}/test.txt")
        self.steering(name, self.accuracy(name, past, future, 20, target)[0], past)

    def ml_1m(self):
        model, ours = self.accuracy("ml-1m fold 1", *self.fold(), 10, "0.39")
        show("ml-1m, 1 and 2 stars in the top 10", f"{ours.dislike_rate:.2%}", "0.85% at most")
        self.steering("ml-1m", model, self.fold()[0], "80%, 95%")

    def movietweetings(self):
        past, future = self.read("movietweetings/past.csv", "movietweetings/future.csv")
        model, _ = self.accuracy("movietweetings by time", past, future, 10, "0.1312")
        self.steering("movietweetings", model, past)

    def small(self):
        (ratings,) = self.read("ml-latest-small/ratings.csv")
        halves = splitting.split(ratings, splitting.at_random(ratings, 0.2, seed=0))
        self.accuracy("ml-latest-small at random", *halves, 10)
        for count in (500, 1_500):
            users = np.random.default_rng(0).permutation(self.fold()[0].user_ids)[:count]
            self.accuracy(f"ml-1m, {count} users", *(of_users(r, users) for r in self.fold()), 10)

    def unseen(self):
        """Leave users out of training, reveal five ratings of each, and score their other likes."""
        files = sorted((self.data / "ml-1m").glob("fold*.csv"))
        (ratings,), random = load_ratings([files], argparse.Namespace()), np.random.default_rng(0)
        users = random.permutation(len(ratings.user_ids))[:UNSEEN_USERS]
        theirs, revealed = np.isin(ratings.users, users), np.zeros(len(ratings), bool)
        for user in users:
            revealed[
                random.permutation(np.arange(*ratings.offsets[user : user + 2]))[:REVEALED]
            ] = 1
        past, given = ratings.select(~theirs), ratings.select(revealed)
        protocol = Protocol(given, ratings.select(theirs & ~revealed).compact(), [10])
        ours = score(protocol, protocol.lists(self.fit(past)).items).ndcg

        if self.without_peers:
            show("ml-1m, unseen users with 5 ratings, nDCG@10", f"{ours:.4f}")
            return
        als = peers.fit_als(peers.likes_of(past), **peers.tune(peers.als, past))
        likes = peers.likes_of(given)

        def scores(rows):
            return als.recalculate_user(rows, likes[rows]) @ als.item_factors.T

        peer = score(protocol, peers.top_items(scores, given, protocol.train_users, 10)).ndcg
        figure = f"{ours:.4f}, {ours / peer:.2f} times ALS"
        show("ml-1m, unseen users with 5 ratings, nDCG@10", figure, "1.10 times", f"ALS {peer:.4f}")

    def steering(self, name, model, ratings, target=""):
        """Rate each user's top item, and watch the mean rank of its nearest unrated items."""
        likes = peers.likes_of(ratings)
        raters = likes.multiply(1 / np.sqrt(likes.sum(axis=0) + 1e-9)).tocsc()
        newest, moves = np.nan_to_num(ratings.times).max(), []  # a posted rating has a date
        scorer = Scorer(model)

        def scores_after(items, values, times):
            (query,) = scorer.queries([""], [History.of(items, values, times, ratings.scale)])
            return model.item_vectors @ query.vector

        for user in np.random.default_rng(0).permutation(len(ratings.user_ids))[:STEERED_USERS]:
            history, rows = ratings.history(user), slice(*ratings.offsets[user : user + 2])
            columns = ratings.items[rows], ratings.values[rows], ratings.times[rows]
            before = scores_after(*columns)
            before[history.items] = -np.inf
            top = before.argmax()
            unrated = np.setdiff1d(np.arange(len(before)), [top, *history.items])
            cosines = (raters.T @ raters[:, top]).toarray().ravel()
            near = unrated[np.argsort(-cosines[unrated], kind="stable")[:NEIGHBOURS]]
            scores = [before]
            for value in (ratings.scale.low, ratings.scale.high):
                added = zip(columns, (top, value, newest), strict=True)
                scores.append(scores_after(*(np.concatenate([old, [new]]) for old, new in added)))
            ranks = [(each[unrated] > each[near, None]).sum() for each in scores]
            moves.append((ranks[1] > ranks[0], ranks[2] < ranks[0]))
        what = f"{name}, neighbours fall on the lowest rating, rise on the highest"
        show(what, "{:.1%}, {:.1%}".format(*np.mean(moves, axis=0)), target)

    def speed(self):
        """The whole `siren train`, on SQLite, against one fit of ALS as it is tuned for fold 1."""
        folds = sorted((self.data / "ml-1m").glob("fold*.csv"))[1:]
        likes, rounds = peers.likes_of(self.fold()[0]), []
        with empty_store(argparse.Namespace(prepared=False, sqlite=True)):
            siren("import", *folds)
            for _ in range(3):
                als = timed(peers.als, likes, **TUNED_ALS)[1]
                rounds.append((timed(siren, "train", "--cold")[1], als))
        ours, als = np.median(rounds, axis=0)
        show("ml-1m, `siren train`", f"{ours:.1f} s, {ours / als:.1f} ALS fits", 4, f"{als:.1f} s")


ROWS = {
    "ml-1m": Benchmark.ml_1m,
    "amazon-music": lambda benchmark: benchmark.split_files("amazon-music", "0.1895"),
    "epinions": lambda benchmark: benchmark.split_files("epinions", "0.0725"),
    "kuairand": lambda benchmark: benchmark.split_files("kuairand", "0.0762"),
    "movietweetings": Benchmark.movietweetings,
    "small": Benchmark.small,
    "unseen": Benchmark.unseen,
    "speed": Benchmark.speed,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--no-peers", action="store_true", help="do not tune ALS and EASE")
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"no row is named {min(unknown)}")
    benchmark = Benchmark(args.data, Settings().with_options(args.set), args.no_peers)
    print("| With default settings | Measured | Target | Beside |\n|---|---|---|---|")
    for row in args.rows or ROWS:
        ROWS[row](benchmark)


if __name__ == "__main__":
    main()
