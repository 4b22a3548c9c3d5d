"""The half of an import that knows the store: settle the scale, report, and merge."""

from collections.abc import Sequence

from siren_model.data.scale import Scale
from siren_model.errors import InputError, SirenError
from siren_service.files.events import EventTable
from siren_service.files.items import ItemTable
from siren_service.files.ratings import RatingTable
from siren_service.files.tables import counted
from siren_service.settings import ServiceSettings, load_settings
from siren_service.store import bulk
from siren_service.store.catalogue import attribute_types
from siren_service.store.database import Database, open_database
from siren_service.store.state import State, read_state
from siren_service.store.statistics import rating_counts

# As spreadsheets and data frames rewrite ids: 9.78292E+12, 1e+05, 12.0, 1,234 and #REF!
_RESPELLED = r"\d([.,]\d+)?[eE]\+\d+|\\N|\d+\.0|\d{1,3}([,\xa0]\d{3})+|[０-９]+|#(N/A|[A-Z/0]+[!?])"


def store(
    ratings: RatingTable, events: EventTable, item_files: Sequence[str], *, dry_run: bool
) -> None:
    options, items = ratings.workspace.options, ItemTable(ratings.workspace)
    settings = load_settings(scale=options.scale, like_above=options.like_above)
    with open_database(settings) as database:
        with database.read() as connection:
            state, types = read_state(connection), attribute_types(connection)
        if item_count := items.read(item_files, types):
            print(f"Read {counted(item_count, 'item')} of a catalogue.")
        scale = _check_ratings(database, settings, state, ratings) if ratings.rows else None
        events.check(settings.kinds, state.now)
        sources = [_prepare(table) for table in (ratings, events) if table.rows]
        if dry_run:
            return
        try:
            bulk.keep_meanings(database, state.scale, scale, settings.kinds, events.kinds.values())
            for source in sources:
                _report(bulk.merge_feedback(database, source), source.total, source.noun)
            if item_count:
                _report(bulk.merge_items(database, items.edits(), items.types), item_count, "item")
            names = f"SELECT item_id, mode(name) FROM ({events.good_rows}) GROUP BY item_id"
            if named := bulk.name_items(database, events.workspace.rows(names)):
                print(f"Gave {counted(named, 'item')} without a title the name in the log.")
        except KeyboardInterrupt, SirenError:
            print("Stopped part of the way. Importing again completes it.")
            raise


def _check_ratings(
    database: Database, settings: ServiceSettings, state: State, ratings: RatingTable
) -> Scale:
    stored = state.scale
    in_force = stored and load_settings().resolve_scale(stored, {})
    if stored and settings.resolve_scale(stored, {}) != in_force:
        raise InputError(f"the scale is {in_force}, for all ratings. Change it with `siren scale`")
    with database.read() as connection:
        scale = ratings.choose_scale(settings, stored, {} if stored else rating_counts(connection))
    ratings.check(scale, state.now, "`siren scale`" if stored else "--scale")
    return scale


def _prepare(table: RatingTable | EventTable) -> bulk.Source:
    """Sort the rows for the store, and say what they hold."""
    workspace, name, noun = table.workspace, f"sorted_{table.name}", table.name[:-1]
    kinds = ", ".join(counted(n, kind) for kind, n in table.sort_into(name).items() if n)
    total, dated, oldest, newest, users, items, respelled = workspace.one(
        f"""WITH ids AS (SELECT DISTINCT user_id AS id, true AS is_user FROM {name}
                         UNION ALL SELECT DISTINCT item_id, false FROM {name})
            FROM (SELECT count(*), count(moment), make_timestamp(min(moment))::DATE::VARCHAR,
                         make_timestamp(max(moment))::DATE::VARCHAR FROM {name}),
                 (SELECT count_if(is_user), count_if(NOT is_user),
                         min(id) FILTER (regexp_full_match(id, '{_RESPELLED}')) FROM ids)"""
    )
    dates = f"{dated:,} dated, {oldest} to {newest}" if dated else "none dated"
    print(f"Read {counted(total, noun)} of {counted(items, 'item')}", end=" ")
    print(f"by {counted(users, 'user')}: {kinds}; {dates}.")
    if repeats := workspace.one(f"SELECT count(*) FROM ({table.good_rows})")[0] - total:
        print(f"Merged {counted(repeats, 'row')} that repeated another.")
    if respelled:
        print(f"Warning: ids such as {respelled!r} look rewritten, and stay as they are written.")
    return bulk.Source(noun, name, total, workspace.rows)


def _report(changed: int, total: int, noun: str) -> None:
    print(f"Stored {counted(changed, noun)}; {total - changed:,} were there already, or older.")
