import argparse
from typing import TYPE_CHECKING

from siren_service.commands import Commands

if TYPE_CHECKING:
    from siren_service.store.database import Database


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser("models", help="list, activate and roll back models")
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    listing = actions.add_parser("list", help="the runs, newest first; * marks the active model")
    listing.add_argument("--limit", type=int, default=20)
    listing.add_argument("--json", action="store_true")
    activate = actions.add_parser("activate", help="serve a kept model, even a refused one")
    activate.add_argument("version")
    actions.add_parser("rollback", help="serve the previous model, and hold it")
    actions.add_parser("release", help="end a hold, so that retrains are served again")
    parser.set_defaults(run=models, limit=20, json=False)


def models(args: argparse.Namespace) -> None:
    from siren_service.retrain import registry
    from siren_service.retrain.bundles import Bundles
    from siren_service.settings import load_settings
    from siren_service.store import runs
    from siren_service.store.database import open_database
    from siren_service.store.state import read_state

    settings = load_settings()
    with open_database(settings) as database:
        if args.action == "activate":
            registry.activate(database, Bundles(settings), args.version)
        elif args.action == "rollback":
            registry.roll_back(database, Bundles(settings))
        elif args.action == "release":
            with database.write() as connection:
                runs.release_hold(connection)
        else:
            _list(database, max(args.limit, 1), args.json)
            return
        with database.read() as connection:
            state = read_state(connection)
    hold = "held until `siren models release`" if state.held else "the next retrain replaces it"
    print(f"The active model is {state.active_model or 'none'}; {hold}.")


def _list(database: Database, limit: int, as_json: bool) -> None:
    from siren_service.retrain.report import Registry
    from siren_service.store.status import read_status

    with database.read() as connection:
        registry, status = Registry.read(connection, limit), read_status(connection)
    if as_json:
        print(registry.model_dump_json(indent=2))
        return
    if not registry.runs:
        print("No runs yet. Train a model with `siren train`.")
        return
    row = "{:1} {:24}  {:6}  {:9}  {:>7}  {:>7}  {:>8}  {}".format
    print(row("", "version", "recipe", "outcome", "seconds", "nDCG@10", "trending", "reason"))
    for run in registry.runs:
        held_out = run.validation
        scores = (f"{held_out.ndcg:.4f}", f"{held_out.trending_ndcg:.4f}") if held_out else ("", "")
        mark, seconds = "*" * (run.version == registry.active), f"{run.seconds or 0:.1f}"
        reason = run.reason + " (pruned)" * bool(run.counts and not run.has_bundle)
        print(row(mark, run.version, run.recipe, run.outcome, seconds, *scores, reason))
    print(*status.warnings, sep="\n", end="\n" * bool(status.warnings))
