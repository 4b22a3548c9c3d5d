"""`siren evaluate`: the options. The work is in siren_service.evaluating."""

import argparse
from pathlib import Path

from siren_service.commands import Commands
from siren_service.commands.importing import add_file_options


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser(
        "evaluate",
        help="measure accuracy on held-out ratings and events",
        description="Train on some of the data and score the lists against the rest, beside "
        "popularity and trending. Nothing is stored, and the active model stays as it is.",
    )
    data = parser.add_argument_group("data", "Without --train, what is stored is used.")
    data.add_argument("--train", nargs="+", action="extend", metavar="FILE", help="may be repeated")
    data.add_argument("--test", nargs="+", action="extend", metavar="FILE")
    data.add_argument(
        "--items", nargs="+", action="extend", metavar="FILE", help="a catalogue, for its text"
    )

    split = parser.add_argument_group("splitting", "Without --test, the data is split.")
    split.add_argument(
        "--replay",
        action="store_true",
        help="walk the newest tenth event by event; the default if most rows are dated",
    )
    split.add_argument("--cases", type=int, metavar="N", help="events to replay; default: 5000")
    split.add_argument(
        "--split",
        choices=("time", "random"),
        help="one list for each user, tested on the newest rows or on any",
    )
    split.add_argument("--test-share", type=float, metavar="SHARE", help="default: 0.2")
    split.add_argument("--folds", type=int, metavar="N", help="cross-validate instead")

    model = parser.add_argument_group("the model")
    model.add_argument("--recipe", choices=("live", "paper"), help="default: SIREN_RECIPE, or live")
    model.add_argument(
        "--set",
        action="append",
        default=[],
        dest="options",
        metavar="NAME=VALUE",
        help="a training setting, such as seed=1; may be repeated",
    )

    report = parser.add_argument_group("the report")
    report.add_argument(
        "--k", nargs="+", action="extend", type=int, help="one or more cut-offs; default: 10"
    )
    report.add_argument(
        "--goal", metavar="KIND", help="the held-out events that are hits; default: the strongest"
    )
    for name, meaning in (("with", "only"), ("without", "no")):
        report.add_argument(
            f"--{name}-event",
            action="append",
            default=[],
            metavar="KIND",
            help=f"list {meaning} items that the user has had this event with, or `any`",
        )
    report.add_argument(
        "--dislike-below",
        type=float,
        metavar="RATING",
        help="for the dislike rate; default: 2.5 on a scale of 1 to 5",
    )
    report.add_argument("--json", action="store_true", help="print JSON instead of a table")
    report.add_argument(
        "--recommendations", type=Path, metavar="OUT.csv", help="write every test user's list"
    )
    add_file_options(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from siren_service.evaluating.run import evaluate

    evaluate(args)
