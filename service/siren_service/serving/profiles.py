"""A worker's cache of users, each as the `History` that lists are made from."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from itertools import batched
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from siren_model.arrays import Floats, Ints
from siren_model.data.history import NO_HISTORY, History
from siren_model.data.kinds import RATING
from siren_model.data.scale import Scale
from siren_model.ranking.scorer import Scorer
from siren_service.settings import ServiceSettings
from siren_service.store import kinds
from siren_service.store.async_database import AsyncDatabase
from siren_service.store.histories import Known, StoredUser, read_users
from siren_service.store.sql import MICROSECONDS

USERS_PER_QUERY = 64
ROWS_PER_STEP = 10_000  # turned into histories between two turns of the event loop
CACHE_SHARE = 2 / 3  # of SIREN_CACHE_MB; finished lists have the rest


class Profile(NamedTuple):
    """A user at one revision."""

    key: int
    revision: int
    history: History


UNKNOWN_USER = Profile(0, -1, NO_HISTORY)


class Rows(NamedTuple):
    """A user's ratings and event totals, as `History.of` takes them."""

    items: Ints  # positions
    values: Floats
    times: Floats
    kinds: Ints
    occurrences: Ints


NO_ROWS = Rows(np.empty(0, np.int32), np.empty(0), np.empty(0), *np.empty((2, 0), np.int8))


class _Entry(NamedTuple):
    profile: Profile
    known: Known
    writes: int = 0
    rows: Rows | None = None  # kept if there are events, so that a new one is all that is read


_NOT_HELD = _Entry(UNKNOWN_USER, Known())


def _size(entry: _Entry) -> int:
    return entry.profile.history.nbytes + sum(column.nbytes for column in entry.rows or ())


class Profiles:
    """For one model and one scale, since a history has that model's positions, and signs."""

    def __init__(
        self, database: AsyncDatabase, settings: ServiceSettings, scorer: Scorer, scale: Scale
    ) -> None:
        self._database, self._positions, self._kinds = database, scorer.positions, settings.kinds
        self._scale = scale
        self._codes = {name: code for code, name in enumerate(self._kinds.names)}
        room = settings.cache_mb * 2**20 * CACHE_SHARE
        self._entries: LRUCache[str, _Entry] = LRUCache(room, _size)

    async def read(self, user_ids: Iterable[str]) -> tuple[int, dict[str, Profile]]:
        """The catalogue's revision, and these users as they are now. Raises DatabaseDown."""
        held = {user_id: self._entries.get(user_id, _NOT_HELD) for user_id in user_ids}
        revisions = {user_id: entry.known.revision for user_id, entry in held.items()}
        catalogue_revision, changed = await self._database.changed_users(revisions)
        for some in batched(changed, USERS_PER_QUERY, strict=False):
            held |= await self._refresh({user_id: held[user_id] for user_id in some})
        return catalogue_revision, {user_id: entry.profile for user_id, entry in held.items()}

    async def rows_of(self, user_id: str) -> Rows:
        """To add to, for a list that is made as if the user had done more."""
        stored = await self._read({user_id: Known()})
        return self._rows(user) if (user := stored.get(user_id)) else NO_ROWS

    def history_of(self, rows: Rows) -> History:
        items, values, times, codes, occurrences = rows
        return History.of(items, values, times, self._scale, codes, occurrences, self._kinds)

    async def _refresh(self, held: dict[str, _Entry]) -> dict[str, _Entry]:
        stored = await self._read({each: held[each].known for each in held})
        entries, unsure, built = {}, {}, 0
        for user_id, entry in held.items():
            user = stored.get(user_id)
            if user is None:
                self._entries.pop(user_id, None)
                entries[user_id] = _NOT_HELD
            elif newer := self._updated(entry, user):
                entries[user_id] = newer
                with suppress(ValueError):  # larger than the whole cache
                    self._entries[user_id] = newer
                if (built := built + len(newer.profile.history.items)) > ROWS_PER_STEP:
                    built = 0
                    await asyncio.sleep(0)
            else:
                unsure[user_id] = _NOT_HELD
        return entries | await self._refresh(unsure) if unsure else entries

    async def _read(self, known: dict[str, Known]) -> dict[str, StoredUser]:
        stored = await self._database.read(read_users, known)
        names = (user.totals[1] or () for user in stored.values() if user.totals)
        if not self._codes.keys() >= set().union(*names):
            self._codes = await self._database.read(kinds.read_codes, self._kinds)
        return stored

    def _updated(self, entry: _Entry, user: StoredUser) -> _Entry | None:
        """None if the new events do not account for the change, as after a restore."""
        rows, posted_at = self._rows(user), 0
        if user.base_revision == entry.known.base_revision:
            if entry.rows is None or user.key != entry.profile.key:
                return None
            rows, posted_at = _replaced(entry.rows, rows), entry.known.posted_at
            if rows.occurrences.sum() - entry.rows.occurrences.sum() != user.writes - entry.writes:
                return None
        has_events = bool(user.totals and user.totals[0])
        if has_events:
            posted_at = max(posted_at, max(filter(None, user.totals[5]), default=0))
        return _Entry(
            Profile(user.key, user.revision, self.history_of(rows)),
            Known(user.revision, user.base_revision, posted_at),
            user.writes,
            rows if has_events else None,
        )

    def _rows(self, user: StoredUser) -> Rows:
        item_ids, values, times = (column or [] for column in user.ratings or [None] * 3)
        codes = np.full(len(item_ids), RATING, np.int8)
        occurrences = np.ones(len(item_ids), np.int32)
        if user.totals and user.totals[0]:
            event_items, names, repeats, counts, last_times, _ = user.totals
            item_ids, values, times = item_ids + event_items, values + counts, times + last_times
            codes = np.append(codes, np.array(list(map(self._codes.get, names)), np.int8))
            occurrences = np.append(occurrences, np.array(repeats, np.int32))
        return Rows(
            self._positions.add(item_ids).astype(np.int32),
            np.array(values, np.float64),
            np.array(times, np.float64) / MICROSECONDS,
            codes,
            occurrences,
        )


def _replaced(old: Rows, new: Rows) -> Rows:
    """With `new` in place of the rows that have the same item and kind."""
    old_keys, new_keys = (rows.items.astype(np.int64) << 8 | rows.kinds for rows in (old, new))
    kept = ~np.isin(old_keys, new_keys)
    return Rows._make(np.append(a[kept], b) for a, b in zip(old, new, strict=True))
