"""`siren sample`"""

import argparse
import shlex
from pathlib import Path

from siren_model.errors import InputError
from siren_service.commands import Commands


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser(
        "sample",
        help="write a generated sample to try things on",
        description="Write ratings.csv, events.csv and items.csv of a made-up hobby shop.",
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="made if it is missing")
    parser.add_argument("--seed", type=int, default=0, help="another seed gives another shop")
    parser.add_argument(
        "--shop", action="store_true", help="views, carts, purchases and returns, and no ratings"
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from siren_service.sample import USERS, write_sample

    if args.seed < 0:
        raise InputError("--seed must not be negative")
    sizes = write_sample(args.folder, args.seed, shop=args.shop)
    items, *feedback = (str(args.folder / name) for name in sizes)
    counts = ", ".join(f"{size:,} {Path(name).stem}" for name, size in sizes.items())
    print(f"Generated {counts} and {USERS} users. All are made up.")
    print(f"Load them with: siren import {shlex.join([*feedback, '--items', items])}")
