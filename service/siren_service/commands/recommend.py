import argparse
import sys

from siren_model.errors import InputError
from siren_service import limits
from siren_service.commands import Commands


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser("recommend", help="write lists as CSV, as the API would give them")
    whom = parser.add_mutually_exclusive_group(required=True)
    whom.add_argument("--all", action="store_true", help="for every user")
    whom.add_argument("--user", action="append", metavar="ID", help="may be repeated")
    parser.add_argument("--k", type=int, default=20, help="items for each user; 20 by default")
    parser.set_defaults(run=recommend)


def recommend(args: argparse.Namespace) -> None:
    from siren_service.retrain.child import use_one_thread

    use_one_thread()
    from siren_service.files.writing import write_csv
    from siren_service.serving.offline import recommendation_rows
    from siren_service.settings import load_settings
    from siren_service.store.database import open_database

    if not 1 <= args.k <= limits.K:
        raise InputError(f"--k must be from 1 to {limits.K}")
    settings = load_settings(cache_mb=0)
    with open_database(settings), recommendation_rows(settings, args.user, args.k) as rows:
        write_csv(sys.stdout, ("user_id", "item_id", "score"), rows)
