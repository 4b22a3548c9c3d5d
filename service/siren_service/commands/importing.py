"""`siren import`, and the options of every command that reads files."""

import argparse
import atexit
import gc
import math
import time

from siren_model.errors import InputError
from siren_service.commands import Commands

ATTRIBUTE_TYPES = ("number", "text", "boolean", "date", "list", "none")
DATE_FORMATS = ("day-first", "month-first", "seconds", "milliseconds", "spreadsheet")


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser(
        "import",
        help="store the ratings, events or catalogue in files",
        description="Store ratings and events from CSV and other text, JSON, Parquet or xlsx, also "
        "in gzip or zip. All files are checked before anything is stored.",
    )
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="ratings or events; - is standard input"
    )
    parser.add_argument("--items", nargs="*", metavar="FILE", help="a catalogue of items")
    parser.add_argument(
        "--dry-run", action="store_true", help="show what is understood; store nothing"
    )
    add_file_options(parser)
    parser.set_defaults(run=_run)


def add_file_options(parser: argparse.ArgumentParser) -> None:
    add_scale_options(parser)
    group = parser.add_argument_group(
        "reading files",
        "All are worked out if not given. A column is a name, a number from 1, or none.",
    )
    for role in ("user", "item", "rating", "time"):
        group.add_argument(f"--{role}-column", metavar="NAME")
    group.add_argument("--user-id", metavar="ID", help="for a file of one person's rows")
    group.add_argument(
        "--date-format",
        type=_date_format,
        metavar="FORMAT",
        help="day-first, month-first, seconds, milliseconds, spreadsheet, or such as %%d/%%m/%%Y",
    )
    group.add_argument("--separator", metavar="TEXT", help="such as ';', tab or space")
    group.add_argument(
        "--quotes", choices=("csv", "text"), help="whether quotes enclose values, as by default"
    )
    group.add_argument("--encoding", metavar="NAME", help="such as cp1252")
    group.add_argument("--sheet", metavar="NAME", help="of a workbook")
    group.add_argument(
        "--unrated", type=_finite, metavar="VALUE", help="leave out rows with this rating"
    )
    group.add_argument("--skip-bad-rows", action="store_true", help="list them and go on")

    events = parser.add_argument_group("events")
    events.add_argument(
        "--event",
        action="append",
        metavar="[THEIRS=]KIND",
        help="the kind of every row, or what a name in the file means; may be repeated",
    )
    for role in ("event", "count", "value", "price", "event-id", "name"):
        events.add_argument(f"--{role}-column", metavar="NAME")

    catalogues = parser.add_argument_group("catalogues")
    for role in ("title", "description", "categories", "available", "unavailable"):
        catalogues.add_argument(f"--{role}-column", metavar="NAME")
    catalogues.add_argument("--category-separator", metavar="TEXT", help="default: |")
    catalogues.add_argument(
        "--attribute",
        action="append",
        type=_attribute,
        metavar="NAME=TYPE",
        help="number, text, boolean, date, list, or none to leave the column out; may be repeated",
    )


def add_scale_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scale", type=bounds, metavar="MIN:MAX", help="such as 1:5 or -1:1")
    parser.add_argument(
        "--like-above", type=_finite, metavar="RATING", help="a higher rating is a like"
    )


def bounds(text: str) -> tuple[float, float]:
    low, colon, high = text.partition(":")
    if not colon or _finite(low) >= _finite(high):
        raise argparse.ArgumentTypeError("write it as MIN:MAX, such as 1:5")
    return float(low), float(high)


def _attribute(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not name or kind not in ATTRIBUTE_TYPES:
        raise argparse.ArgumentTypeError(f"write NAME=TYPE, with {', '.join(ATTRIBUTE_TYPES)}")
    return name, kind


def _date_format(text: str) -> str:
    if text not in DATE_FORMATS and "%" not in text:
        raise argparse.ArgumentTypeError(f"give a strptime pattern, or {', '.join(DATE_FORMATS)}")
    return text


def _finite(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number")


def _run(args: argparse.Namespace) -> None:
    from siren_service.files.importing import import_files
    from siren_service.files.options import FileOptions

    if not args.files and not args.items:
        raise InputError("name a file to import, or - for standard input")
    ratings, items = args.files, args.items or []
    if args.items == []:  # as in `siren import movies.csv --items`
        ratings, items = [], ratings
    started = time.monotonic()
    # Looking for garbage among the libraries' objects, now and at exit, costs a tenth of the time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    import_files(ratings, items, FileOptions.from_args(args), dry_run=args.dry_run)
    seconds = time.monotonic() - started
    print("Dry run: nothing was stored." if args.dry_run else f"Done in {seconds:.1f} s.")
