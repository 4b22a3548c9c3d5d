"""`siren models`"""

import argparse
from typing import TYPE_CHECKING

from siren_service.commands import Commands

if TYPE_CHECKING:
    from siren_service.retrain.bundles import Bundles
    from siren_service.retrain.report import Run
    from siren_service.store.database import Database


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser("models", help="list, activate and roll back models")
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    listing = actions.add_parser("list", help="the runs, newest first; * marks the active model")
    listing.add_argument("--limit", type=int, default=20)
    listing.add_argument("--json", action="store_true")
    activate = actions.add_parser("activate", help="serve a kept model, even a refused one")
    activate.add_argument("version")
    rollback = actions.add_parser("rollback", help="serve the previous model, and hold it")
    rollback.add_argument("--to", metavar="VERSION", help="only if that is the previous model")
    actions.add_parser("release", help="end a hold, so that retrains are served again")
    actions.add_parser("reset", help="stop training with the settings of an adopted arm")
    parser.set_defaults(run=models, limit=20, json=False)


def models(args: argparse.Namespace) -> None:
    from siren_service.retrain import registry
    from siren_service.retrain.bundles import Bundles
    from siren_service.retrain.lock import is_retraining
    from siren_service.settings import load_settings
    from siren_service.store import runs
    from siren_service.store.database import open_database
    from siren_service.store.state import read_state

    settings = load_settings()
    bundles = Bundles(settings)
    with open_database(settings) as database:
        match args.action:
            case "activate":
                registry.activate(database, bundles, args.version)
            case "rollback":
                registry.roll_back(database, bundles, args.to)
            case "release":
                with database.write() as connection:
                    runs.release_hold(connection)
            case "reset":
                with database.write() as connection:
                    runs.end_overrides(connection)
            case _:
                is_retraining(database)
                _list(database, bundles, max(args.limit, 1), args.json)
                return
        with database.read() as connection:
            state = read_state(connection)
    hold = "held until `siren models release`" if state.held else "the next retrain replaces it"
    print(f"The active model is {state.active_model or 'none'}; {hold}.")


def _list(database: Database, bundles: Bundles, limit: int, as_json: bool) -> None:
    from siren_service.retrain.report import Registry
    from siren_service.store.status import not_loaded_warning, read_status

    with database.read() as connection:
        registry = Registry.read(connection, read_status(connection), bundles, limit)
    if registry.active and bundles.is_missing(registry.active):
        stand_in = registry.rollback_to.version if registry.rollback_to else None
        registry.warnings.append(not_loaded_warning(registry.active, stand_in))
    if as_json:
        print(registry.model_dump_json(indent=2))
        return
    if not registry.runs:
        print("No runs yet. Train a model with `siren train`.")
        return
    listed = registry.runs
    if registry.active_run and registry.active_run not in listed:
        listed = [*listed, registry.active_run]
    row = "{:1} {:24}  {:6}  {:9}  {:>7}  {:>7}  {:>8}  {}".format
    print(row("", "version", "recipe", "outcome", "seconds", "nDCG@10", "trending", "reason"))
    for run in listed:
        held_out = run.validation
        scores = (f"{held_out.ndcg:.4f}", f"{held_out.trending_ndcg:.4f}") if held_out else ("", "")
        mark = "*" if run.version == registry.active else ""
        seconds = "" if run.seconds is None else f"{run.seconds:.1f}"
        print(row(mark, run.version, run.recipe, run.outcome, seconds, *scores, _remarks(run)))
    if registry.adopted_options:
        print(f"Retrains use an adopted arm's settings: {' '.join(registry.adopted_options)}.")
    if registry.held:
        print("A rollback is holding the active model until `siren models release`.")
    for warning in registry.warnings:
        print(warning)


def _remarks(run: Run) -> str:
    notes = {
        f"arm {run.arm}": run.arm,
        "overruled": run.overruled and run.outcome == "refused",
        "rolled back": run.rolled_back,
        "pruned": run.counts and not run.has_bundle,
    }
    return " ".join([run.reason, *(f"({note})" for note, holds in notes.items() if holds)])
