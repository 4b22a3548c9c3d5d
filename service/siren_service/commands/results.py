import argparse
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

from siren_service.commands import Commands

if TYPE_CHECKING:
    from siren_service.results.report import Results
    from siren_service.results.standings import Lift, Standing

DIMENSIONS = ("day", "placement", "model", "source", "position")
SIMULATED = "These figures include simulated traffic."


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser("results", help="show what the lists and experiments have earned")
    parser.add_argument("--by", choices=DIMENSIONS, default="day", help="by day unless given")
    parser.add_argument("--placement", metavar="NAME", help="only this placement's lists")
    parser.add_argument("--model", metavar="VERSION", help="only this model's lists")
    parser.add_argument("--from", dest="first", type=day, help="29 days before --to by default")
    parser.add_argument("--to", dest="last", type=day, help="as 2027-01-31; today by default")
    parser.add_argument("--experiment", metavar="NAME", help="show this experiment instead")
    parser.add_argument("--json", action="store_true", help="as the API answers")
    parser.set_defaults(run=results)


def day(text: str) -> date:
    return date.fromisoformat(text)


def results(args: argparse.Namespace) -> None:
    from siren_model.errors import InputError
    from siren_service.results.crediting import catch_up
    from siren_service.results.report import Results
    from siren_service.results.standings import Standing
    from siren_service.settings import load_settings
    from siren_service.store.database import open_database

    only = {"placement": args.placement, "model": args.model}
    if args.experiment and any((args.first, args.last, *only.values())):
        raise InputError("--experiment shows the whole experiment: leave the days and filters out")
    settings = load_settings()
    with open_database(settings) as database:
        catch_up(database, settings)  # for a site where no API is running
        with database.read() as connection:
            report = (
                Standing.read(connection, args.experiment)
                if args.experiment
                else Results.read(connection, settings, args.first, args.last, **only)
            )
    if args.json:
        print(report.model_dump_json(indent=2, by_alias=True))
        return
    if isinstance(report, Standing):
        _print_standing(report)
    else:
        _print_results(report, args.by)
    if report.simulated:
        print(SIMULATED)


def _print_results(results: Results, by: str) -> None:
    print(f"From {results.first_day} to {results.last_day} ({results.timezone}):")
    if not results.total.lists:
        print("No lists were logged." + ("" if results.logging else " SIREN_IMPRESSIONS is off."))
    else:
        kinds = list(results.total.events)
        rows = results.model_dump()[f"by_{by}"]
        if by != "position":
            rows = [row for row in rows if row["lists"]]
            rows.append({by: "total", **results.total.model_dump()})
        counts = [name for name in ("lists", "items_shown") if name in rows[-1]] if rows else []
        shares = [] if by == "position" else ["catalogue_share", "new_item_share"]
        table = [
            [
                str(row[by] or "(none)"),
                *(f"{row[name]:,}" for name in counts),
                *(f"{row['events'].get(kind, 0):,}" for kind in kinds),
                f"{row['value']:,.2f}",
                *(f"{row[name]:.1%}" for name in shares),
            ]
            for row in rows
        ]
        _print_table([[by, *counts, *kinds, "value", *shares], *table])
    if results.dropped:
        print(f"{results.dropped:,} more lists were answered but could not be logged.")


def _print_standing(standing: Standing) -> None:
    print(f"{standing.name} ({standing.status}): {standing.metric} for the goal {standing.goal}")
    form = ".2%" if standing.metric == "conversion" else ",.4f"
    table = [
        [
            arm.name,
            *(f"{count:,}" for count in (arm.users, arm.converted, arm.events)),
            f"{arm.value:,.2f}",
            "" if arm.rate is None else format(arm.rate, form),
            _lift(arm.lift) if arm.lift else "",
        ]
        for arm in standing.arms
    ]
    lift = f"lift ({standing.confidence:.0%} interval)"
    _print_table([["arm", "users", "converted", "events", "value", "rate", lift], *table])
    print(standing.message, *standing.warnings, sep="\n")


def _lift(lift: Lift) -> str:
    if lift.estimate is None or lift.high is None:
        return f"{lift.low:+.1%} or more"
    return f"{lift.estimate:+.1%} ({lift.low:+.1%} to {lift.high:+.1%})"


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        cells = map(str.rjust, rest, widths[1:], strict=True)
        print("  ".join([first.ljust(widths[0]), *cells]).rstrip())
