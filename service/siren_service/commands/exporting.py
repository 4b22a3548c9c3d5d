"""`siren export`: the options. The work is in siren_service.exporting."""

import argparse

from siren_service.commands import Commands


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser(
        "export",
        help="write the ratings, the events or the catalogue as CSV",
        description="Write the stored ratings on standard output, as CSV that imports unchanged.",
    )
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--events", action="store_true", help="the events instead")
    instead.add_argument("--items", action="store_true", help="the catalogue instead")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from siren_service.exporting import export_events, export_items, export_ratings
    from siren_service.settings import load_settings
    from siren_service.store.database import open_database

    settings = load_settings()
    with open_database(settings) as database, database.read() as connection:
        if args.items:
            export_items(connection)
        elif args.events:
            export_events(connection)
        else:
            export_ratings(connection, settings)
