"""Gets the data, divides it, trains and scores."""

import argparse
import math
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from siren_model import fitting
from siren_model.bundle.model import Model
from siren_model.data import splitting
from siren_model.data.interactions import Interactions
from siren_model.errors import InputError, NotEnoughRatings
from siren_model.evaluation.protocol import Protocol
from siren_model.evaluation.replay import MOST_CASES, ReplayProtocol
from siren_model.evaluation.scores import mean_over_folds
from siren_model.settings import Settings
from siren_service.csv_writer import write_csv
from siren_service.evaluating.report import Report
from siren_service.files.loading import load_ratings, load_texts
from siren_service.settings import load_settings
from siren_service.store.database import open_database
from siren_service.store.snapshot import read_snapshot

TEST_SHARE = 0.2
MOST_K = 1_000


def evaluate(args: argparse.Namespace) -> None:
    _check_options(args)
    settings = load_settings().training(args.recipe, args.options)
    args.k = list(dict.fromkeys(args.k or [10]))
    if args.train:
        data, *test = load_ratings([args.train, args.test] if args.test else [args.train], args)
    else:
        data, test = _stored(args), []
    if args.items:
        data = data.with_catalogue({**data.texts, **load_texts(args.items, args)})
    for kind in {*args.with_event, *args.without_event} - {"any"}:
        data.vocabulary.code(kind)

    if test:
        report = _hold_out(args, settings, "the test file", [(data, test[0])])
    elif protocol := _replay_protocol(args, data, settings.seed):
        report = _replay(args, settings, protocol)
    else:
        report = _hold_out(args, settings, *_splits(args, data, settings.seed))
    print(report.json() if args.json else report.table())


def _names_a_split(args: argparse.Namespace) -> bool:
    """Or asks for something that only one list for each user can give."""
    named = args.test, args.split, args.test_share, args.folds, args.recommendations
    return any(each is not None for each in named) or bool(args.with_event or args.without_event)


def _check_options(args: argparse.Namespace) -> None:
    one_split = args.split is not None or args.test_share is not None
    problems = {
        "--test needs --train": args.test and not args.train,
        "--replay makes its own split and a list for each event, so it goes with none of --test, "
        "--split, --test-share, --folds, --recommendations, --with-event and --without-event": (
            args.replay and _names_a_split(args)
        ),
        "--test is the test set, so --folds, --split and --test-share do not apply": args.test
        and (one_split or args.folds is not None),
        "--folds goes with neither --split nor --test-share": args.folds and one_split,
        "--folds must be at least 2": args.folds is not None and args.folds < 2,
        "--recommendations needs one test set, not --folds": args.folds and args.recommendations,
        "--test-share must be between 0 and 1": args.test_share is not None
        and not 0 < args.test_share < 1,
        "--cases must be at least 1": args.cases is not None and args.cases < 1,
        f"--k must be from 1 to {MOST_K}": any(not 1 <= k <= MOST_K for k in args.k or ()),
        "--dislike-below must be a number": not math.isfinite(args.dislike_below or 0),
    }
    for problem, present in problems.items():
        if present:
            raise InputError(problem)


def _stored(args: argparse.Namespace) -> Interactions:
    settings = load_settings(scale=args.scale, like_above=args.like_above)
    with open_database(settings) as database, database.read() as connection:
        return read_snapshot(connection, settings).ratings


def _train(train: Interactions, tested: int, settings: Settings) -> tuple[Model, dict[str, Any]]:
    print(f"Training on {len(train):,} rows, to test on {tested:,}.", file=sys.stderr)
    started = time.perf_counter()
    model = fitting.fit_ratings(train, settings)
    seconds = round(time.perf_counter() - started, 2)
    return model, {"train_ratings": len(train), "test_ratings": tested, "train_seconds": seconds}


def _replay_protocol(
    args: argparse.Namespace, data: Interactions, seed: int
) -> ReplayProtocol | None:
    dated = splitting.dated_share(data)
    if not args.replay and (_names_a_split(args) or dated <= 0.5):
        return None
    if not dated:
        raise InputError("--replay needs timestamps, and no row has one")
    protocol = ReplayProtocol(data, seed, args.goal, args.cases or MOST_CASES)
    if args.replay and not len(protocol.cases):
        what = args.goal or "like of a new item"
        raise NotEnoughRatings(f"the newest tenth holds no {what} by a user with an earlier row")
    return protocol if len(protocol.cases) else None


def _replay(args: argparse.Namespace, settings: Settings, protocol: ReplayProtocol) -> Report:
    model, facts = _train(protocol.train, int(protocol.held.sum()), settings)
    share = load_settings().new_item_share
    result = protocol.run(model, settings.recipe, args.k, args.dislike_below, share)
    splits = [facts | {"ndcg": result.scores[0].ndcg}]
    return Report(settings, "a replay of the newest 10%", splits, result.scores, result)


def _hold_out(
    args: argparse.Namespace,
    settings: Settings,
    description: str,
    pairs: Iterable[tuple[Interactions, Interactions]],
) -> Report:
    options = {"with_event": args.with_event, "without_event": args.without_event}
    scores, splits = [], []
    with ExitStack() as stack:
        # Opened first, so that a bad path does not cost a training.
        output = args.recommendations and stack.enter_context(args.recommendations.open("w"))
        for train, test in pairs:
            protocol = Protocol(train, test, args.k, args.dislike_below, args.goal)
            _explain(protocol)
            model, facts = _train(protocol.train, len(test), settings)
            lists = protocol.lists(model, **options)
            own = protocol.score(settings.recipe, lists.items)
            scores += own + protocol.score_baselines(model.trend, **options)
            splits.append(facts | {"ndcg": own[0].ndcg})
            if output:
                write_csv(output, ("user_id", "item_id", "score"), protocol.rows(lists))
    return Report(settings, description, splits, mean_over_folds(scores))


def _explain(protocol: Protocol) -> None:
    repeated = protocol.repeated_likes
    if repeated == protocol.relevant.sum():
        raise InputError("every test like is a training rating too, so no list can hold one")
    if repeated:
        print(f"{repeated:,} test likes are in training too, and count as misses.", file=sys.stderr)
    if protocol.is_in_the_past:
        print(
            "The test rows are mixed in time with the training rows, so training ignores the "
            "timestamps. To measure what comes next, use --replay.",
            file=sys.stderr,
        )


def _splits(
    args: argparse.Namespace, data: Interactions, seed: int
) -> tuple[str, Iterable[tuple[Interactions, Interactions]]]:
    """How the rows are divided, in words, and the pairs of sets."""
    share, dated = args.test_share or TEST_SHARE, splitting.dated_share(data)
    if args.split == "time" and not dated:
        raise InputError("--split time needs timestamps, and no rating has one")
    if len(data) * (1 / args.folds if args.folds else min(share, 1 - share)) < 1:
        raise NotEnoughRatings(f"{len(data):,} ratings are too few to split this way")
    if args.folds:
        folds = splitting.folds(data, args.folds, seed)
        return f"each of {args.folds} folds", (splitting.split(data, fold) for fold in folds)
    if args.split == "time" or (args.split is None and dated > 0.5):
        description, held = f"the newest {share:.0%}", splitting.newest(data.times, share, seed)
    else:
        description, held = f"a random {share:.0%}", splitting.at_random(data, share, seed)
    return description, [splitting.split(data, held)]
