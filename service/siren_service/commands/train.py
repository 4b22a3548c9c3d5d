"""`siren train`"""

import argparse
import os
import signal
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from siren_model.errors import SirenError
from siren_service.commands import Commands

if TYPE_CHECKING:
    from siren_service.store.runs import Run


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser(
        "train", help="train on the stored ratings and events, and publish the model"
    )
    parser.add_argument("--recipe", choices=("live", "paper"), help="SIREN_RECIPE by default")
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="a training setting"
    )
    parser.add_argument("--force", action="store_true", help="even if nothing has changed")
    parser.add_argument("--cold", action="store_true", help="from scratch, with no warm start")
    parser.add_argument("--override-gate", action="store_true", help="even if the gate objects")
    parser.add_argument("--trigger", default="command", help=argparse.SUPPRESS)
    parser.set_defaults(run=train)


def train(args: argparse.Namespace) -> int:
    if args.trigger == "command":
        _train(args, print)
        return 0
    # The scheduler or the API started this, and their logs are JSON.
    from siren_model.lifeline import on_parent_exit
    from siren_service.logs import log, start_logging

    on_parent_exit(lambda: os.kill(os.getpid(), signal.SIGTERM))
    start_logging()
    try:
        _train(args, log.info)
    except (SirenError, OSError) as error:
        log.error("%s", error)
        return 1
    except Exception:
        log.exception("the retrain failed")
        return 1
    return 0


def _train(args: argparse.Namespace, say: Callable[[str], None]) -> None:
    from siren_model import fitting
    from siren_service.retrain.job import Retrain, Stopped
    from siren_service.settings import load_settings
    from siren_service.store.database import open_database

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # until the run has been recorded
        raise Stopped("it was stopped, by SIGTERM or because the process that started it ended")

    rank = fitting.torchrun_rank()
    if rank:
        fitting.follow_rank_0()
    signal.signal(signal.SIGTERM, stop)
    settings = load_settings()
    options = [f"recipe={args.recipe}", *args.set] if args.recipe else args.set
    settings.training(None, options)  # a mistyped setting is not recorded as a failed run
    setbacks = []
    with open_database(settings) as database:
        retrain = Retrain(
            database=database,
            settings=settings,
            options=options,
            trigger=args.trigger,
            force=args.force,
            cold=args.cold,
            override=args.override_gate,
            lead=rank == 0,
        )
        for run in retrain.each_run():
            if run.outcome in ("refused", "failed"):
                setbacks.append(_setback(run))
                continue
            for line in _report(run):
                say(line)
            if run.outcome == "skipped" and not run.arm and rank == 0:
                fitting.dismiss_other_ranks()
    if setbacks:
        raise SirenError("; ".join(setbacks))


def _setback(run: Run) -> str:
    if run.arm:
        return f"the arm {run.arm} has no new model, because {run.reason}"
    remedy = f". To serve it anyway: siren models activate {run.version}" if run.has_bundle else ""
    return f"the new model was refused, because {run.reason}{remedy}"


def _report(run: Run) -> Iterator[str]:
    from siren_model.data.scale import Scale

    for_arm = f" for the arm {run.arm}" if run.arm else ""
    if run.summary is None:
        yield f"Skipped{for_arm}: {run.reason}. Use --force to train anyway."
        return
    counts = run.summary["counts"]
    amounts = [f"{counts[name]:,} {name}" for name in ("ratings", "events") if counts.get(name)]
    start = ", starting from the last model" if run.summary["lineage"] else ""
    yield (
        f"Trained {run.version}{for_arm} in {run.seconds:.1f} s on {' and '.join(amounts)} "
        f"by {counts['users']:,} users of {counts['items']:,} items{start}."
    )
    if run.overrides and not run.arm:
        yield f"Settings from an adopted arm: {' '.join(run.overriding_options)}."
    if counts["ratings"] and not run.arm:
        yield f"Scale: {Scale(**run.summary['scale'])}."
    yield _validation(run.summary["validation"])
    if run.outcome == "held":
        yield f"Not served, because {run.reason}: siren models activate {run.version}"
    else:
        yield "It is now that arm's model." if run.arm else "It is now the active model."


def _validation(found: dict[str, Any] | None) -> str:
    if not found:
        return "There is too little data to measure its accuracy."
    method, baseline = "on likes hidden at random", "popularity"
    if found["by_time"]:
        method, baseline = "by replaying the newest feedback, one next item at a time", "trending"
    return (
        f"Validated {method}: nDCG@10 is {found['ndcg']:.4f}, "
        f"and {baseline}'s is {found['trending_ndcg']:.4f}."
    )
