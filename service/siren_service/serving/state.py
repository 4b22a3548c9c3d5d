"""One model version, with all that a worker keeps in terms of its item positions."""

import weakref
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import orjson
from cachetools import LRUCache

from siren_model.arrays import Floats, Ints, Mask
from siren_model.bundle.model import Model
from siren_model.data.history import NO_HISTORY, History
from siren_model.data.ids import Ids, Positions
from siren_model.data.interactions import NO_RATINGS
from siren_model.ranking.lists import NOTHING, Ranked
from siren_service.serving.batcher import Batcher
from siren_service.store import catalogue
from siren_service.store.async_database import AsyncDatabase
from siren_service.store.sql import new_revision
from siren_service.store.state import read_state
from siren_service.store.trending import Trending

EDITS_PER_QUERY = 2_000


class Profile(NamedTuple):
    """A user at one revision."""

    key: int
    revision: int
    rated: Ints  # positions
    history: History  # the ratings of items that the model knows


UNKNOWN_USER = Profile(0, -1, NO_HISTORY.items, NO_HISTORY)


def _size(profile: Profile) -> int:
    return profile.rated.nbytes + profile.history.nbytes


class CatalogueReplaced(Exception):
    """The database was restored, so the shelf must be built again."""


class ServingState:
    def __init__(
        self, database: AsyncDatabase, version: str | None, model: Model | None, cache_bytes: int
    ) -> None:
        self.version, self.model = version, model
        self.positions = Positions(model.item_ids if model else Ids.of([]))
        self.trending, self.trending_revision = NOTHING, 0
        self.catalogue_revision = new_revision()  # matches nothing until the first catch-up
        self.profiles: LRUCache[str, Profile] = LRUCache(cache_bytes, _size)
        self._database = database
        self._caught_up_to = (0, 0)  # serial and revision
        # A cycle would keep a replaced model in memory until a full collection, which is rare.
        read_edits = partial(ServingState._read_edits, weakref.proxy(self))
        self._catching_up: Batcher[None, None] = Batcher(read_edits, capacity=2**30)
        # Items with the same availability and categories are of one kind.
        self._kinds: dict[tuple[bool, str], int] = {(True, "[]"): 0}
        self._kinds_by_category: dict[str, list[int]] = {}
        self._kind_of = np.zeros(len(self.positions), np.int32)
        self._on_offer: LRUCache[frozenset[str], Mask] = LRUCache(32)
        self._in_order = NOTHING

    def on_offer(self, categories: Sequence[str] = ()) -> Mask:
        """[positions]: the available items, in any of these categories if there are some."""
        wanted = frozenset(categories)
        mask = self._on_offer.get(wanted)
        if mask is None:
            offered = np.zeros(len(self._kinds), bool)
            for name in wanted:
                offered[self._kinds_by_category.get(name, [])] = True
            if not wanted:
                offered[:] = [available for available, _ in self._kinds]
            mask = self._on_offer[wanted] = offered[self._kind_of]
        return mask

    def every_item(self) -> Ranked:
        """In an order that all workers agree on."""
        if len(self._in_order.positions) != len(self.positions):
            modelled = self.positions.modelled.order
            newer = len(modelled) + Ids.of(self.positions.newer).order
            self._in_order = Ranked(np.append(modelled, newer), np.zeros(len(self.positions)))
        return self._in_order

    def add(self, item_ids: Sequence[str]) -> Ints:
        """The positions of items that the store has."""
        positions = self.positions.add(item_ids)
        if grown := len(self.positions) - len(self._kind_of):
            self._kind_of = np.pad(self._kind_of, (0, grown))
            self._on_offer.clear()
        return positions

    def profile(
        self, key: int, revision: int, rated: Ints, values: Floats, times: Floats
    ) -> Profile:
        order = rated.argsort()
        known = order[: np.count_nonzero(rated < len(self.positions.modelled))]
        scale = self.model.scale if self.model else NO_RATINGS
        history = History.of(rated[known], values[known], times[known], scale)
        return Profile(key, revision, rated[order].astype(np.int32), history)

    def set_trending(self, trending: Trending, positions: Ints) -> None:
        self.trending = Ranked(positions, trending.scores)
        self.trending_revision = trending.revision

    async def catch_up(self, revision: int | None = None) -> None:
        """Make the shelf at least as new as the catalogue is now."""
        if revision != self.catalogue_revision:
            await self._catching_up.submit(None)

    async def _read_edits(self, waiting: list[None]) -> list[None]:
        before = await self._database.read(read_state)
        if before.catalogue_revision == self.catalogue_revision:
            return waiting
        if not await self._database.read(catalogue.is_ancestor, *self._caught_up_to):
            raise CatalogueReplaced
        cursor = (self._caught_up_to[0] + 1, "")
        while edits := await self._database.read(catalogue.edits_after, *cursor, EDITS_PER_QUERY):
            # Between two revisions: what is cached meanwhile must be found under neither.
            self.catalogue_revision = new_revision()
            self._apply(edits)
            cursor = edits[-1][:2]
        self._caught_up_to = (before.catalogue_serial, before.catalogue_revision)
        if (await self._database.read(read_state)).catalogue_revision == before.catalogue_revision:
            self.catalogue_revision = before.catalogue_revision
        return waiting

    def _apply(self, edits: list[catalogue.Edit]) -> None:
        positions = self.add([edit.item_id for edit in edits])
        self._kind_of[positions] = [self._kind(edit) for edit in edits]
        self._on_offer.clear()

    def _kind(self, edit: catalogue.Edit) -> int:
        traits = (True, edit.categories) if edit.available else (False, "[]")
        if traits not in self._kinds:
            for name in orjson.loads(traits[1]):
                self._kinds_by_category.setdefault(name, []).append(len(self._kinds))
            self._kinds[traits] = len(self._kinds)
        return self._kinds[traits]
