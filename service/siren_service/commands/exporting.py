"""`siren export`"""

import argparse
import sys
from datetime import datetime, timedelta

from siren_service.commands import Commands

_EPOCH = datetime(1970, 1, 1)


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser(
        "export",
        help="write the ratings or the catalogue as CSV",
        description="Write the stored ratings on standard output, as CSV that imports unchanged.",
    )
    parser.add_argument("--items", action="store_true", help="the catalogue instead")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from siren_service.files.cells import join_categories
    from siren_service.files.writing import write_csv
    from siren_service.settings import load_settings
    from siren_service.store.bulk import all_items, all_ratings
    from siren_service.store.database import open_database

    with open_database(load_settings()) as database, database.read() as connection:
        if args.items:
            items = (
                (item_id, title, join_categories(categories), "true" if available else "false")
                for item_id, title, categories, available in all_items(connection)
            )
            write_csv(sys.stdout, ("item_id", "title", "categories", "available"), items)
        else:
            ratings = (
                (user_id, item_id, int(rating) if rating.is_integer() else rating, _time(rated_at))
                for user_id, item_id, rating, rated_at in all_ratings(connection)
            )
            write_csv(sys.stdout, ("user_id", "item_id", "rating", "timestamp"), ratings)


def _time(microseconds: int | None) -> str | None:
    if microseconds is None:
        return None
    return (_EPOCH + timedelta(0, 0, microseconds)).isoformat() + "Z"
