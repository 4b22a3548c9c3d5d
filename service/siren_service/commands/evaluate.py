"""`siren evaluate`: the options. The work is in siren_service.evaluating."""

import argparse
from pathlib import Path

from siren_service.commands import Commands
from siren_service.commands.importing import add_file_options


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser(
        "evaluate",
        help="measure accuracy on held-out ratings",
        description="Train on some ratings and score the lists against the others, beside "
        "popularity and trending. Nothing is stored, and the active model stays as it is.",
    )
    data = parser.add_argument_group("ratings", "Without --train, the stored ratings are used.")
    data.add_argument("--train", nargs="+", action="extend", metavar="FILE", help="may be repeated")
    data.add_argument("--test", nargs="+", action="extend", metavar="FILE")

    split = parser.add_argument_group("splitting", "Without --test, the ratings are split.")
    split.add_argument(
        "--split",
        choices=("time", "random"),
        help="test on the newest ratings, or on any; default: time if most are dated",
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
    from siren_service.evaluating import evaluate

    evaluate(args)
