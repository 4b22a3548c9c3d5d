"""What `siren evaluate` does: get training and test sets, train, score and report."""

import argparse
import json
import math
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from itertools import groupby
from typing import Any

from siren_model import fitting
from siren_model.data import splitting
from siren_model.data.interactions import Interactions
from siren_model.errors import InputError, NotEnoughRatings
from siren_model.evaluation.protocol import GROUPS, MEASURES, Protocol, Score, mean_over_folds
from siren_model.settings import Settings
from siren_service import limits
from siren_service.files.loading import load_ratings
from siren_service.files.writing import write_csv
from siren_service.settings import load_settings
from siren_service.store.database import open_database
from siren_service.store.snapshot import read_snapshot

TEST_SHARE = 0.2
COLUMNS = "{:<15}{:>8}  {:<10}{:>10}{:>9}{:>9}{:>10}{:>10}"
HEADINGS = (
    "User's ratings",
    "Users",
    "Method",
    "Precision",
    "Recall",
    "nDCG",
    "Dislikes",
    "Coverage",
)


def evaluate(args: argparse.Namespace) -> None:
    _check_options(args)
    settings = load_settings().training(args.recipe, args.options)
    cutoffs = list(dict.fromkeys(args.k or [10]))
    description, pairs = _training_and_test_sets(args, settings.seed)
    scores, splits = [], []
    with ExitStack() as stack:
        # Opened first, so that a bad path does not cost a training.
        output = args.recommendations and stack.enter_context(args.recommendations.open("w"))
        for train, test in pairs:
            protocol = Protocol(train, test, cutoffs, args.dislike_below)
            if args.test:
                _check_overlap(protocol)
            print(f"Training on {len(train):,} ratings, to test on {len(test):,}.", file=sys.stderr)
            started = time.perf_counter()
            model = fitting.fit_ratings(train, settings)
            seconds = time.perf_counter() - started
            lists = protocol.lists(model)
            own = protocol.score(settings.recipe, lists.items)
            scores += own + protocol.score_baselines(model.trend)
            splits.append(
                {
                    "train_ratings": len(train),
                    "test_ratings": len(test),
                    "train_seconds": round(seconds, 2),
                    "ndcg": own[0].ndcg,
                }
            )
            if output:
                write_csv(output, ("user_id", "item_id", "score"), protocol.rows(lists))
    report = _json if args.json else _table
    print(report(settings, description, splits, mean_over_folds(scores)))


def _check_options(args: argparse.Namespace) -> None:
    one_split = args.split is not None or args.test_share is not None
    problems = {
        "--test needs --train": args.test and not args.train,
        "--test is the test set, so --folds, --split and --test-share do not apply": args.test
        and (one_split or args.folds is not None),
        "--folds goes with neither --split nor --test-share": args.folds and one_split,
        "--folds must be at least 2": args.folds is not None and args.folds < 2,
        "--recommendations needs one test set, not --folds": args.folds and args.recommendations,
        "--test-share must be between 0 and 1": args.test_share is not None
        and not 0 < args.test_share < 1,
        f"--k must be from 1 to {limits.K}": any(not 1 <= k <= limits.K for k in args.k or ()),
        "--dislike-below must be a number": not math.isfinite(args.dislike_below or 0),
    }
    for problem, present in problems.items():
        if present:
            raise InputError(problem)


def _check_overlap(protocol: Protocol) -> None:
    repeated = protocol.repeated_likes()
    if repeated == protocol.relevant.sum():
        raise InputError("every test like is a training rating too, so no list can hold one")
    if repeated:
        print(f"{repeated:,} test likes are in training too, and count as misses.", file=sys.stderr)


def _training_and_test_sets(
    args: argparse.Namespace, seed: int
) -> tuple[str, Iterable[tuple[Interactions, Interactions]]]:
    """How the ratings are divided, in words, and the pairs of sets."""
    if args.test:
        train, test = load_ratings([args.train, args.test], args)
        return "the test file", [(train, test)]
    ratings = load_ratings([args.train], args)[0] if args.train else _stored_ratings(args)
    share, dated = args.test_share or TEST_SHARE, splitting.dated_share(ratings)
    if args.split == "time" and not dated:
        raise InputError("--split time needs timestamps, and no rating has one")
    if len(ratings) * (1 / args.folds if args.folds else min(share, 1 - share)) < 1:
        raise NotEnoughRatings(f"{len(ratings):,} ratings are too few to split this way")
    if args.folds:
        folds = splitting.folds(ratings, args.folds, seed)
        return f"each of {args.folds} folds", (splitting.split(ratings, fold) for fold in folds)
    if args.split == "time" or (args.split is None and dated > 0.5):
        description, held = f"the newest {share:.0%}", splitting.newest(ratings, share, seed)
    else:
        description, held = f"a random {share:.0%}", splitting.at_random(ratings, share, seed)
    return description, [splitting.split(ratings, held)]


def _stored_ratings(args: argparse.Namespace) -> Interactions:
    settings = load_settings(scale=args.scale, like_above=args.like_above)
    with open_database(settings) as database, database.read() as connection:
        return read_snapshot(connection, settings).ratings


def _json(
    settings: Settings, description: str, splits: list[dict[str, Any]], scores: Sequence[Score]
) -> str:
    """The model's figures for all users at the first cut-off come first, then everything."""
    headline = {name: getattr(scores[0], name) for name in ("k", "users", *MEASURES)}
    details = {
        "tested_on": description,
        "splits": splits,
        "scores": [asdict(score) for score in scores],
        "settings": asdict(settings),
    }
    return json.dumps({"recipe": settings.recipe} | headline | details, indent=2)


def _table(
    settings: Settings, description: str, splits: list[dict[str, Any]], scores: Sequence[Score]
) -> str:
    seconds = sum(split["train_seconds"] for split in splits)
    lines = [f"Recipe {settings.recipe}, trained in {seconds:.1f} s and tested on {description}."]
    ordered = sorted(scores, key=lambda score: (score.k, list(GROUPS).index(score.group)))
    for k, at_k in groupby(ordered, key=lambda score: score.k):
        lines += ["", f"Top {k}", COLUMNS.format(*HEADINGS)]
        for score in at_k:
            group = (
                (score.group, f"{score.users:,}") if score.method == settings.recipe else ("", "")
            )
            accuracy = (f"{value:.4f}" for value in (score.precision, score.recall, score.ndcg))
            shares = f"{score.dislike_rate:.2%}", f"{score.coverage:.1%}"
            lines.append(COLUMNS.format(*group, score.method, *accuracy, *shares))
    return "\n".join(lines)
