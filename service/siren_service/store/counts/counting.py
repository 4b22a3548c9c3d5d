"""Bringing the stored counts up to date: by a step where that will do, and else by a recount."""

import time
from collections.abc import Callable
from dataclasses import astuple
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Connection, func, select, update

from siren_model.data.ids import Ids, Positions
from siren_model.data.interactions import NO_RATINGS
from siren_model.data.popularity import Popularity
from siren_model.data.scale import Scale, infer_scale
from siren_model.errors import InputError
from siren_service.settings import ServiceSettings
from siren_service.store import kinds
from siren_service.store.counts import log, pending
from siren_service.store.counts.likes import Leaders, Meaning, step_of
from siren_service.store.counts.records import NO_FLOOR, Counts, parts_of
from siren_service.store.counts.tallies import Tally, stored_tally, take_tally
from siren_service.store.database import Database
from siren_service.store.feedback_rows import RowReader
from siren_service.store.scale import find_scale, stated_scale
from siren_service.store.schema.counts import changes, counts_head, event_changes, recount_requests
from siren_service.store.sql import MICROSECONDS, clock, new_revision

REST_SECONDS = 1.5  # between steps, so that cached lists last a while
QUIET_SECONDS = 2  # after an import's last write, before the recount
LOCK_EXPIRY_SECONDS = 120  # if its holder freezes. The lock only saves work: see `_claim`
ROWS_PER_PAGE = 20_000
STEPS_PER_CHECKPOINT = 300
STEPS_PER_PART = 20  # a larger checkpoint is rewritten less often


def is_due(connection: Connection, settings: ServiceSettings) -> bool:
    """Quick enough for every worker to ask twice a second."""
    noted = [select(func.max(queue.c.id)).scalar_subquery() for queue in (changes, event_changes)]
    age, *ids = connection.execute(select(clock() - counts_head.c.counted_at, *noted)).one()
    if 0 <= age < REST_SECONDS * MICROSECONDS:
        return False
    return any(ids) or _needs_recount(connection, settings, QUIET_SECONDS)


def make_current(database: Database, settings: ServiceSettings) -> None:
    """Returns when all that is committed has been counted, by this process or another."""
    while not refresh(database, settings, quiet_seconds=0):
        time.sleep(0.1)


def refresh(
    database: Database,
    settings: ServiceSettings,
    quiet_seconds: float = QUIET_SECONDS,
    should_stop: Callable[[], bool] = bool,
) -> bool:
    """False if another process is at it."""
    with database.exclusive("counts", expiry=LOCK_EXPIRY_SECONDS) as held:
        if not held:
            return False
        with database.read() as connection:
            is_stale = _needs_recount(connection, settings, quiet_seconds)
        while not (is_stale or should_stop()):
            counted = _take_step(database, settings)
            is_stale = counted is None
            if counted is not None and counted < pending.NOTES_PER_STEP:
                _checkpoint_if_due(database)
                break
        if is_stale:
            _recount(database, settings, should_stop)
        return True


def _needs_recount(connection: Connection, settings: ServiceSettings, quiet_seconds: float) -> bool:
    requested = select(clock() - func.max(recount_requests.c.requested_at)).scalar_subquery()
    meaning, age = connection.execute(select(counts_head.c.meaning, requested)).one()
    if meaning is None or (age is not None and abs(age) >= quiet_seconds * MICROSECONDS):
        return True
    bases = _bases(connection, settings)
    if any(bases.get(name, base) != base for name, base in meaning["bases"].items()):
        return True
    stated = stated_scale(connection, settings)
    if stated is None:
        return meaning["guess"] is None or meaning["guess"][0] != settings.like_above
    return bool(stated.like_above != meaning["like_above"])


def _bases(connection: Connection, settings: ServiceSettings) -> dict[str, str]:
    return kinds.read_stored(connection) | dict(settings.kinds.added)


def _guess(connection: Connection, settings: ServiceSettings, tally: Tally) -> list[Any] | None:
    """While no scale is stated: something that changes whenever the inferred one may have."""
    if stated_scale(connection, settings):
        return None
    try:
        scale = infer_scale(dict(tally.by_rating), None, settings.like_above)
    except InputError:
        return [settings.like_above, "unclear", tally.total.bit_length()]
    return [settings.like_above, str(scale), tally.total > 0]


def _meaning(
    connection: Connection, settings: ServiceSettings, reader: RowReader, like_above: float
) -> Meaning:
    codes = kinds.read_codes(connection, settings.kinds)
    scale = Scale(like_above - 1, like_above + 1, like_above)  # only the signs are used
    return Meaning(scale, settings.kinds, np.array([codes[name] for name in reader.kind_codes]))


def _take_step(database: Database, settings: ServiceSettings) -> int | None:
    """How many notes it counted. None if they change the scale, which takes a recount."""
    with database.read() as connection:
        head, reader = (
            connection.execute(select(counts_head)).one(),
            pending.reader_of_names(connection),
        )
        changed, tally = pending.read_pending(connection, reader), stored_tally(connection)
        if tally is None:
            return None
        if not any(changed.note_ids):
            return 0
        tally = tally.after(changed)
        if _guess(connection, settings, tally) not in (None, head.meaning["guess"]):
            return None
        leaders = Leaders.from_bytes(head.accounts)
        present = leaders.present
        meaning = _meaning(connection, settings, reader, head.meaning["like_above"])
        step = step_of(connection, reader, changed, meaning, leaders)
        bases = _bases(connection, settings)
    is_news = bool(step.item_ids) or step.present != present
    serial = head.serial + 1 if is_news else head.serial
    with database.write() as connection:
        if _claim(
            connection, head.revision, serial, head.meaning | {"bases": bases}, leaders, tally
        ):
            pending.delete_notes(connection, changed.note_ids)
            if is_news:
                log.append_step(connection, serial, step)
    return len(changed.note_ids[0])


def _recount(
    database: Database, settings: ServiceSettings, should_stop: Callable[[], bool]
) -> None:
    leaders, at_floor = Leaders(), Popularity(present=NO_FLOOR)
    with database.read() as connection:
        head, note_ids = (
            connection.execute(select(counts_head)).one(),
            pending.all_note_ids(connection),
        )
        tally, reader = take_tally(connection), pending.reader_of_names(connection)
        scale, like_above = _scale_and_threshold(connection, settings, tally)
        meaning = _meaning(connection, settings, reader, like_above)
        facts = {
            "scale": astuple(scale) if scale else None,
            "like_above": like_above,
            "guess": _guess(connection, settings, tally),
            "bases": _bases(connection, settings),
        }
        for page in reader.pages(ROWS_PER_PAGE, totals=True):
            if should_stop():
                return
            (items, times, weights), accounts = meaning.edges(page).weigh()
            leaders.replace(accounts[0], accounts)
            at_floor.advance(leaders.floor)
            at_floor.add(items.astype(np.int64), times, weights)
    parts = list(parts_of(list(reader.item_codes), at_floor, leaders.present))
    with database.write() as connection:
        if _claim(connection, head.revision, head.serial + 1, facts, leaders, tally):
            pending.delete_notes(connection, note_ids)
            log.start_anew(connection, head.serial + 1, parts)


def _scale_and_threshold(
    connection: Connection, settings: ServiceSettings, tally: Tally
) -> tuple[Scale | None, float]:
    if not (tally.total or stated_scale(connection, settings)):
        return None, NO_RATINGS.like_above
    try:
        scale = find_scale(connection, settings)
    except InputError:
        # Training names the setting that settles the scale. Lists must come meanwhile.
        return None, sum(rating * count for rating, count in tally.by_rating) / tally.total
    return scale, scale.like_above


def _claim(
    connection: Connection,
    revision: int,
    serial: int,
    meaning: dict[str, Any],
    leaders: Leaders,
    tally: Tally,
) -> bool:
    """Replace the head, unless another process or a restore has done so since it was read."""
    statement = update(counts_head).values(
        serial=serial,
        revision=new_revision(),
        counted_at=clock(),
        meaning=meaning,
        accounts=leaders.to_bytes(),
        tally=orjson.dumps(tuple(tally)),
    )
    return bool(connection.execute(statement.where(counts_head.c.revision == revision)).rowcount)


def _checkpoint_if_due(database: Database) -> None:
    counts, place = Counts(Positions(Ids.of([]))), log.Place()
    with database.read() as connection:
        parts, steps = log.read_checkpoint_size(connection)
        if steps < max(STEPS_PER_CHECKPOINT, STEPS_PER_PART * parts):
            return
        for number in range(parts):
            if found := log.read_part(connection, number):
                place, _, part = found
                counts.load(part)
        while later := log.read_steps(connection, place):
            counts.apply([step for _, step in later])
            place = later[-1][0]
    records = list(parts_of(counts.positions.newer, counts.at_floor, counts.present))
    with database.write() as connection:
        connection.execute(update(counts_head).values(id=1))  # keeps a recount out
        if log.read_steps(connection, place) is not None:
            log.write_checkpoint(connection, place, records)
