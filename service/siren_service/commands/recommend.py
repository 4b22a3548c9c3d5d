import argparse
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from pydantic import ValidationError

from siren_model.errors import InputError
from siren_model.ranking.options import OptionError
from siren_service.commands import Commands
from siren_service.serving.options import ServedOptions, from_text, repeatable

if TYPE_CHECKING:
    from siren_model.data.kinds import Kinds
    from siren_service.serving.requests import Answer

HELP = {
    "titles": "Add the column title.",
    "explain": "Add the strongest reason: because_item_id, because_event, and a sentence.",
    "track": "Log the lists as shown and apply experiments, with the columns list_id and arm. "
    "--rotate implies it.",
}
VERBS = {
    "view": "viewed",
    "click": "clicked",
    "play": "played",
    "bookmark": "saved",
    "cart": "picked",
    "share": "shared",
    "purchase": "bought",
    "complete": "finished",
}


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser("recommend", help="write lists as CSV, as the API would give them")
    whom = parser.add_mutually_exclusive_group(required=True)
    whom.add_argument("--all", action="store_true", help="for every user")
    whom.add_argument("--user", action="append", metavar="ID", help="may be repeated")
    options = parser.add_argument_group("options of a list, as in the API")
    for name, field in ServedOptions.model_fields.items():
        meaning = HELP.get(name) or str(field.description).replace(" in a query", "")
        if field.annotation is bool:
            options.add_argument(_flag(name), action="append_const", const="true", help=meaning)
        else:
            more = " May be repeated." if name in repeatable(ServedOptions) else ""
            options.add_argument(_flag(name), action="append", help=meaning + more)
    parser.set_defaults(run=recommend)


def recommend(args: argparse.Namespace) -> None:
    from siren_service.retrain.child import use_one_thread

    use_one_thread()
    from siren_service.csv_writer import write_csv
    from siren_service.serving.offline import Offline
    from siren_service.settings import load_settings
    from siren_service.store.counts.counting import make_current
    from siren_service.store.database import open_database

    options, settings = _options(args), load_settings(cache_mb=0)
    with open_database(settings) as database:
        make_current(database, settings)
    with closing(Offline(settings)) as offline:
        try:
            placed = offline.placed(options)
        except OptionError as error:
            raise InputError(f"{_flag(error.field)}: {error.message}") from None
        # A sentence needs titles, and rotation needs to know what was sent.
        track = bool(args.track or placed.rotate)
        titles = placed.titles or placed.explain
        options = options.replace(track=track, titles=titles, explain=placed.explain)
        header = ["user_id", "item_id", "score"]
        if titles:
            header += ["title"]
        if placed.explain:
            header += ["because_item_id", "because_event", "reason"]
        if track:
            header += ["list_id", "arm"]
        write_csv(sys.stdout, header, _rows(offline.lists(args.user, options), settings.kinds))


def _options(args: argparse.Namespace) -> ServedOptions:
    given = []
    for name in ServedOptions.model_fields:
        texts = vars(args)[name] or []
        # As in other commands, a later value replaces an earlier one.
        given += [(name, t) for t in (texts if name in repeatable(ServedOptions) else texts[-1:])]
    try:
        return from_text(ServedOptions, given)
    except ValidationError as error:
        problem = error.errors()[0]
        name, cause = str(problem["loc"][0]), problem["msg"].removeprefix("Value error, ")
        inside = "".join(f" ({part})" for part in problem["loc"][1:] if isinstance(part, str))
        raise InputError(f"{_flag(name)}{inside}: {cause}") from None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _rows(lists: Iterable[tuple[str, Answer]], kinds: Kinds) -> Iterator[list[object]]:
    bases = dict(zip(kinds.names, kinds.bases, strict=True))
    for user_id, (listing, _, _, list_id, arm) in lists:
        titles = listing.titles or {}
        for place, item_id in enumerate(listing.item_ids):
            row: list[object] = [user_id, item_id, listing.scores[place]]
            if titles:
                row.append(titles[item_id][0])
            if listing.reasons and listing.reasons[place]:
                cause, _, event = listing.reasons[place][0]
                verb = VERBS.get(bases.get(event or "", ""), "liked")
                row += [cause, event, f"Because you {verb} {titles[cause][0] or cause}"]
            elif listing.reasons:
                row += [None, None, None]
            if list_id:
                row += [list_id, arm and arm.name]
            yield row
