"""A table of docs/accuracy.md: the paper's experiments on ML-1M, with both recipes and two peers.

    OMP_NUM_THREADS=1 python benchmarks/paper_table.py DATA RESULTS.jsonl [--only PATTERN]

DATA holds ml-1m/fold*.csv. Every finished run is kept in RESULTS.jsonl, so the script can be
stopped, or run twice at once on other rows. All tuning is on a tenth of the training folds.
"""

import argparse
import json
import re
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import peers
from movielens import FOLDS, read_fold
from paper_methods import SGCN, NeuMF
from siren_model.bundle.model import Model
from siren_model.data import splitting
from siren_model.data.trend import Trend
from siren_model.evaluation.protocol import Protocol, Score, mean_over_folds
from siren_model.settings import Settings
from siren_model.training import train
from siren_model.training.loop import seeded
from siren_model.training.paper.model import SiReN
from siren_model.training.paper.optimiser import Trainer
from siren_model.training.paper.sampling import NegativeSampler

CUTOFFS = (10, 5, 15)  # the first is tuned for
TUNING_STEPS = {"rate": 3, "regularisation": 2}  # the factor between neighbouring values
TUNING_GAIN = 0.0003  # in nDCG; less is noise


class Row(NamedTuple):
    # From training ratings and the tuned values to a function from a Protocol to its lists.
    fit: Callable
    tuned: dict | None = None  # where the search starts
    folds: range = range(1, 2)


def ranking(scores):
    """Lists from a function that gives users' scores for all items: [users, items]."""

    def lists(protocol):
        found = []
        for users in np.array_split(protocol.train_users, 20):
            table = np.array(scores(users))
            for row, user in zip(table, users, strict=True):
                row[protocol.train.history(user).items] = -np.inf
            found.append(np.argsort(-table, axis=1)[:, : max(CUTOFFS)])
        return np.concatenate(found)

    return lists


def by_inner_product(user_vectors, item_vectors):
    return ranking(lambda users: user_vectors[users] @ item_vectors.T)


def settings_of(options, tuned):
    chosen = [f"paper.{name}={value}" for name, value in tuned.items()]
    return Settings().with_options(options.split() + chosen)


def served(options, ratings):
    """A recipe as users get it: its own validation, then the encoder, index and filter."""
    settings = settings_of(options, {})
    model = Model.from_fitted(train(ratings, settings, progress=False), ratings, settings)
    return lambda protocol: protocol.lists(model).items


def without_dislikes(options, ratings):
    """The model never sees a dislike, though disliked items are still left out of the lists."""
    fitted = train(ratings.select(ratings.liked), settings_of(options, {}), progress=False)
    return by_inner_product(fitted.user_vectors, fitted.item_vectors)


def bpr(options, ratings, signed=False, **tuned):
    """Our trainer with no negative branch and no dislikes in the loss, which leaves plain BPR."""
    settings = settings_of(f"recipe=paper negative_branch=none {options}", tuned)
    shape = len(ratings.user_ids), len(ratings.item_ids)
    model = SGCN(ratings, settings) if signed else SiReN(*shape, settings)
    trainer = Trainer(model, likes := ratings.select(ratings.liked).edges, settings)
    trainer.training_set.sampler = NegativeSampler(likes, power=0)  # as their authors draw them
    list(trainer.epochs(progress=False))
    return by_inner_product(*trainer.vectors())


def neumf(ratings, **tuned):
    model = NeuMF(len(ratings.user_ids), len(ratings.item_ids))
    return ranking(model.fit(ratings.select(ratings.liked), **tuned).scores)


def peer(method, ratings, **tuned):
    return ranking(method(peers.likes_of(ratings), **tuned))


def popular(ratings):
    return lambda protocol: protocol.lists(None, Trend(weight=0.0)).items


def recipe_rows(recipe):
    def variant(options):
        return Row(partial(served, f"recipe={recipe} {options}"))

    rows = {recipe: variant("")._replace(folds=FOLDS)}
    if recipe == "paper":
        for backbone in ("ngcf", "lrgccf"):
            rows[f"paper, backbone={backbone}"] = variant(f"backbone={backbone}")
    for option in ("negative_branch=gnn", "negative_branch=none", "attention=off"):
        rows[f"{recipe}, {option}"] = variant(option)
    return rows | {f"{recipe}, no dislikes": Row(partial(without_dislikes, f"recipe={recipe}"))}


THREE = "paper.layers=3"  # as NGCF's and LR-GCCF's authors have it
ROWS = {
    "Popular": Row(popular),
    "BPRMF": Row(partial(bpr, "paper.layers=0"), {"rate": 0.02, "regularisation": 0.05}),
    "NeuMF": Row(neumf, {"rate": 0.005, "regularisation": 3e-6}),
    "NGCF": Row(partial(bpr, f"backbone=ngcf {THREE}"), {"rate": 0.02, "regularisation": 0.05}),
    "LR-GCCF": Row(
        partial(bpr, f"backbone=lrgccf {THREE}"), {"rate": 0.02, "regularisation": 0.05}
    ),
    "LightGCN": Row(partial(bpr, ""), {"rate": 0.2, "regularisation": 0.05}),
    "SGCN": Row(partial(bpr, "paper.layers=0", signed=True), {"rate": 0.2, "regularisation": 0.05}),
    "ALS": Row(partial(peer, peers.als)),
    "EASE": Row(partial(peer, peers.ease)),
    **recipe_rows("paper"),
    **recipe_rows("live"),
}


class Experiments:
    def __init__(self, data, file):
        self.read_fold, self.file = cache(partial(read_fold, data)), file
        self.runs = dict(map(json.loads, file.read_text().splitlines())) if file.exists() else {}

    def run(self, name, fold, values):
        """Fold 0 is the validation set, cut from the ratings that fold 1 trains on."""
        key = f"{name} | fold {fold} | {json.dumps(values)}"
        if key not in self.runs:
            past, future = self.read_fold(fold or 1)
            if not fold:
                past, future = splitting.split(past, splitting.at_random(past, 0.1, seed=1))
            started = time.process_time()
            with seeded(0):
                lists = ROWS[name].fit(past, **values)
            seconds = time.process_time() - started
            protocol = Protocol(past, future, CUTOFFS)
            scores = [asdict(s) for s in protocol.score(name, lists(protocol)) if s.group == "all"]
            self.runs[key] = {"seconds": seconds, "scores": scores}
            with self.file.open("a") as file:
                print(json.dumps([key, self.runs[key]]), file=file)
            print(f"{key}: nDCG@10 {scores[0]['ndcg']:.4f}, {seconds:.0f} s", file=sys.stderr)
        return self.runs[key]

    def tune(self, name):
        """Move one value at a time, up or down, for as long as validation improves."""

        def ndcg(values):
            return self.run(name, 0, values)["scores"][0]["ndcg"]

        def moved(values, option, factor):
            return values | {option: float(f"{values[option] * factor:.1g}")}

        if name in ("ALS", "EASE"):
            return peers.tune(getattr(peers, name.lower()), self.read_fold(1)[0])
        best = ROWS[name].tuned or {}
        for option in best:
            for factor in (TUNING_STEPS[option], 1 / TUNING_STEPS[option]):
                start = best
                while ndcg(trial := moved(best, option, factor)) > ndcg(best) + TUNING_GAIN:
                    best = trial
                if best is not start:
                    break
        return best


def line(name, values, runs):
    scores = mean_over_folds(Score(**score) for run in runs for score in run["scores"])
    at = {score.k: score for score in scores}
    cells = [f"{at[k].precision:.3f} / {at[k].recall:.3f} / {at[k].ndcg:.4f}" for k in sorted(at)]
    seconds = np.mean([run["seconds"] for run in runs])
    tuned = ", ".join(f"{value:g}" for value in values.values())
    return f"| {name} | {' | '.join(cells)} | {at[10].dislike_rate:.2%} | {seconds:.0f} | {tuned} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--only", default="", help="a regular expression for the rows' names")
    args = parser.parse_args()
    experiments = Experiments(args.data, args.results)
    lines = ["| Method | K = 5 | K = 10 | K = 15 | Dislikes | CPU s | Tuned |", "|---" * 7 + "|"]
    for name in filter(partial(re.search, args.only), ROWS):
        values = experiments.tune(name)
        runs = [experiments.run(name, fold, values) for fold in ROWS[name].folds]
        lines.append(line(name, values, runs[:1]))
        if len(runs) > 1:
            lines.append(line(f"{name}, mean of {len(runs)} folds", values, runs))
    print("\n".join(lines))


if __name__ == "__main__":
    main()
