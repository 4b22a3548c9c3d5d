import argparse
import signal
import sys

from siren_service.commands import Commands


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser("schedule", help="retrain on a schedule, and early when needed")
    parser.add_argument(
        "cron", nargs="?", help='in SIREN_TIMEZONE; SIREN_CRON or "0 3 * * *" by default'
    )
    parser.set_defaults(run=schedule)


def schedule(args: argparse.Namespace) -> None:
    from siren_service.logs import start_logging
    from siren_service.retrain.scheduler import Scheduler
    from siren_service.settings import load_settings
    from siren_service.store.database import open_database

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    settings = load_settings(cron=args.cron)
    settings.training()  # a bad setting should stop this now, not at three in the morning
    start_logging()
    with open_database(settings) as database:
        Scheduler(database, settings).run()
