"""The `siren` command. Commands import what they need when they run, so help is instant."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from siren_model.errors import SirenError
from siren_service.scratch import remove_abandoned

COMMANDS = (
    "importing",
    "train",
    "serve",
    "schedule",
    "recommend",
    "evaluate",
    "models",
    "results",
    "exporting",
    "scale",
    "keys",
    "sample",
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="siren",
        description="A recommendation service that understands dislikes.",
        epilog="Settings are SIREN_* variables. With none set, data lives in ~/.siren.",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        import_module(f"siren_service.commands.{name}").add_parsers(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        remove_abandoned()
        return int(args.run(args) or 0)
    except BrokenPipeError:
        # As in `siren export | head`: keep the final flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (SirenError, OSError) as error:
        print(f"siren: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
