"""The half of an import that knows the store: settle the scale, then merge with progress."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tqdm import tqdm

from siren_model.data.scale import Scale
from siren_model.errors import InputError, SirenError
from siren_service.errors import Conflict
from siren_service.files.batches import Batches, Totals
from siren_service.files.items import ItemTable
from siren_service.files.ratings import RatingTable
from siren_service.files.tables import counted
from siren_service.settings import ServiceSettings, load_settings
from siren_service.store import bulk
from siren_service.store.catalogue import create_items
from siren_service.store.database import Database, open_database
from siren_service.store.state import lock_state, read_state, store_scale
from siren_service.store.statistics import rating_counts

ITEMS_PER_TURN = 5_000
POSTGRES_WRITERS = 2  # one copies while the other prepares or commits
ANALYZE_AFTER = 10_000  # changed rows


def store(ratings: RatingTable, items: ItemTable, *, dry_run: bool) -> None:
    options = ratings.workspace.options
    settings = load_settings(scale=options.scale, like_above=options.like_above)
    with open_database(settings) as database:
        item_count = items.check()
        if items.rows:
            print(f"Read {counted(item_count, 'item')} of a catalogue.")
        changed = 0
        if ratings.rows:
            stored, scale = _check_ratings(database, settings, ratings)
            batches = Batches(ratings.workspace, ratings.good_rows, scale.like_above)
            _describe(batches.totals, ratings.good_count)
            if not dry_run:
                _keep_scale(database, stored, scale)
                changed += _merge_ratings(database, batches)
        if items.rows and not dry_run:
            changed += _merge_items(database, items, item_count)
        if changed >= ANALYZE_AFTER:
            bulk.analyze(database)


def _check_ratings(
    database: Database, settings: ServiceSettings, ratings: RatingTable
) -> tuple[Scale | None, Scale]:
    """The scale that is stored, and the one that holds for these ratings."""
    options = ratings.workspace.options
    with database.read() as connection:
        state = read_state(connection)
        stored = state.scale
        posted = {} if stored else rating_counts(connection)
    if stored and (options.scale or options.like_above is not None):
        in_force = load_settings().resolve_scale(stored, {})
        if settings.resolve_scale(stored, {}) != in_force:
            raise InputError(
                f"the scale is {in_force}, and all ratings share it. Change it with `siren scale`"
            )
    scale = ratings.choose_scale(settings, stored, posted)
    given = settings.scale or settings.like_above is not None
    origin = (
        "as given" if given else "as stored" if stored else "inferred; `siren scale` changes it"
    )
    print(f"Scale: {scale} ({origin}).")
    remedy = "correct it with `siren scale MIN:MAX`" if stored else "give --scale MIN:MAX"
    ratings.check(scale, state.now, f"If the scale is wrong, {remedy}.")
    return stored, scale


def _describe(totals: Totals, rows: int) -> None:
    print(
        f"Read {counted(totals.ratings, 'rating')} of {counted(totals.items, 'item')} by "
        f"{counted(totals.users, 'user')}: {counted(totals.likes, 'like')}, "
        f"{counted(totals.ratings - totals.likes, 'dislike')}; "
        + (
            f"{totals.dated:,} dated, {totals.oldest} to {totals.newest}."
            if totals.dated
            else "none dated."
        )
    )
    if repeats := rows - totals.ratings:
        print(f"Left out {counted(repeats, 'row')} replaced by a newer or later one for its pair.")
    if totals.respelled_id:
        print(
            f"Warning: ids such as {totals.respelled_id!r} look rewritten by another program. "
            "Ids are text, and stay as written."
        )


def _keep_scale(database: Database, stored: Scale | None, scale: Scale) -> None:
    with bulk.turn(database) as connection:
        present = lock_state(connection).scale
        if present is None:
            store_scale(connection, scale)
        elif present not in (stored, scale):
            raise Conflict(f"the scale became {present} while the files were read: import again")


def _merge_ratings(database: Database, batches: Batches) -> int:
    changed, total = 0, batches.totals.ratings
    size = bulk.ratings_per_turn(database)

    def merge(start: int) -> tuple[int, int]:
        batch = batches.ratings(start, size)
        with bulk.turn(database) as connection:
            return bulk.merge_ratings(connection, batch), sum(count for _, count, _ in batch)

    writers = ThreadPoolExecutor(POSTGRES_WRITERS if database.is_postgres else 1)
    with _progress(total, "ratings") as bar, writers:
        for item_ids in batches.item_ids(ITEMS_PER_TURN):
            with bulk.turn(database) as connection:
                create_items(connection, item_ids)
        for merged, done in writers.map(merge, batches.starts(size)):
            changed += merged
            bar.update(done)
    print(f"Stored {counted(changed, 'rating')}; {total - changed:,} were there already, or older.")
    return changed


def _merge_items(database: Database, items: ItemTable, total: int) -> int:
    changed = 0
    with _progress(total, "items") as bar:
        for edits in items.edits(ITEMS_PER_TURN):
            with bulk.turn(database) as connection:
                changed += bulk.merge_items(connection, edits)
            bar.update(len(edits))
    print(f"Stored {counted(changed, 'item')}; {total - changed:,} were there already.")
    return changed


@contextmanager
def _progress(total: int, noun: str) -> Iterator[tqdm]:
    bar = tqdm(
        desc="Storing", total=total, unit=f" {noun}", unit_scale=True, disable=None, leave=False
    )
    try:
        with bar:
            yield bar
    except KeyboardInterrupt, SirenError:
        print(f"Stopped part of the way through the {noun}. Importing again completes it.")
        raise
