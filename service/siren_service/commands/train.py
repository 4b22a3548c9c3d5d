import argparse
import signal
from collections.abc import Callable

from siren_model.data.scale import Scale
from siren_model.errors import SirenError
from siren_service.commands import Commands


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser("train", help="train on the stored ratings and publish the model")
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
    from siren_service.logs import log, start_logging

    start_logging()
    try:
        _train(args, log.info)
    except (SirenError, OSError) as error:
        log.error("%s", error)
        return 1
    return 0


def _train(args: argparse.Namespace, say: Callable[[str], None]) -> None:
    from siren_model import fitting
    from siren_service.retrain.job import Retrain
    from siren_service.settings import load_settings
    from siren_service.store.database import open_database

    rank = fitting.torchrun_rank()
    if rank:
        fitting.follow_rank_0()
    signal.signal(signal.SIGTERM, _stop)
    settings = load_settings()
    training = settings.training(args.recipe, args.set)
    with open_database(settings) as database:
        run = Retrain(
            database=database,
            settings=settings,
            training=training,
            trigger=args.trigger,
            force=args.force,
            cold=args.cold,
            override=args.override_gate,
            lead=rank == 0,
        ).run()
    if run.outcome == "refused":
        remedy = f". To serve it anyway: siren models activate {run.version}" * run.has_bundle
        raise SirenError(f"the new model was refused, because {run.reason}{remedy}")
    if run.summary is None:
        say(f"Skipped: {run.reason}. Use --force to train anyway.")
        if rank == 0:
            fitting.dismiss_other_ranks()
        return
    learnt = "{ratings:,} ratings by {users:,} users of {items:,} items"
    learnt += ", starting from the last model" if run.summary["lineage"] else ""
    say(
        f"Trained {run.version} in {run.seconds:.1f} s on {learnt.format(**run.summary['counts'])}."
    )
    say(f"Scale: {Scale(**run.summary['scale'])}.")
    if validation := run.summary["validation"]:
        say(
            "Held-out nDCG@10 is {ndcg:.4f}; trending's is {trending_ndcg:.4f}.".format(
                **validation
            )
        )
    if run.outcome == "held":
        say(f"Not served, because {run.reason}: siren models activate {run.version}")
    else:
        say("It is now the active model.")


def _stop(*_: object) -> None:
    raise SirenError("it was stopped by SIGTERM")
