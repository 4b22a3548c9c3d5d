"""A worker's copy of the catalogue, and how it follows the edits in the store."""

import asyncio
import weakref
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import orjson

from siren_model.arrays import Ints
from siren_model.ranking.catalogue import Catalogue
from siren_model.ranking.scorer import Scorer
from siren_service.errors import Unavailable
from siren_service.serving.batcher import Batcher
from siren_service.serving.pacing import Pacer
from siren_service.serving.placements import Placements
from siren_service.store import edits as store
from siren_service.store.async_database import AsyncDatabase
from siren_service.store.edits import Edit
from siren_service.store.placements import read_placements
from siren_service.store.revisions import (
    AVAILABLE,
    CATEGORIES,
    EMPTY,
    PLACEMENTS,
    Head,
    read_head_since,
)

# Each takes about 10 ms of the event loop.
EDITS_PER_STEP = 1_000
TEXTS_PER_STEP = 50
IDS_PER_STEP = 5_000


class CatalogueReplaced(Exception):
    """The database was restored. Start again with a new Scorer and a new LiveCatalogue."""


class LiveCatalogue:
    """Keeps `columns`, `placements` and the scorer's new items as the store has them."""

    def __init__(self, database: AsyncDatabase, scorer: Scorer, pacer: Pacer) -> None:
        self.columns = Catalogue(scorer.positions)
        self.placements = Placements()
        self.head = EMPTY  # every edit up to here has been applied
        self._database, self._scorer, self._pacer = database, scorer, pacer
        self._described_serial = 0  # of the latest text that the scorer was given
        self._undescribed: Ints = np.empty(0, np.int64)  # positions whose text it is still owed
        self._describing = asyncio.Lock()
        # A cycle would keep a replaced model in memory until a full collection, which is rare.
        follow = partial(LiveCatalogue._follow, weakref.proxy(self))
        self._following: Batcher[None, None] = Batcher(follow, capacity=2**30)

    async def catch_up(self, revision: int | None = None) -> None:
        """Become at least as new as the store is now. Give its revision if it was just read."""
        if revision != self.head.revision:
            await self._following.submit(None)

    def revision_of(self, names: Iterable[str] = ()) -> bytes:
        """For the cache key of a list that reads these attributes, "categories" or "title".

        It covers what every list reads too, and is the same on all workers that have one model.
        """
        revisions = [self.head.field(name).revision for name in (AVAILABLE, *sorted(names))]
        revisions += [self._described_serial, len(self._undescribed)]
        return b"%x:" * len(revisions) % tuple(revisions)

    async def describe_if_owed(self, item_id: str) -> None:
        """So that an item has similar items as soon as it is put, also in a large batch."""
        if (
            len(self._undescribed)
            and np.isin(self._scorer.positions.find([item_id]), self._undescribed).any()
        ):
            with suppress(Unavailable):  # then it gets the trending list
                await self.describe_all()

    async def describe_all(self) -> None:
        """Give the scorer the texts that `catch_up` left, of a large batch of new items."""
        while len(self._undescribed):
            await self._pacer.step()
            await self._describe_some(self.head)

    async def for_scorer(self, scorer: Scorer) -> LiveCatalogue:
        """A copy for another model. Only the texts of items newer than that model are read."""
        new: list[Ints] = [np.empty(0, np.int64)]
        old, done = self._scorer.positions, 0
        while done < len(old):  # it may grow meanwhile
            await self._pacer.step()
            step = np.arange(done, min(done + IDS_PER_STEP, len(old)))
            new.append(scorer.positions.add_from(old, step))
            done += len(step)
        copy = LiveCatalogue(self._database, scorer, self._pacer)
        # The copy starts from this head, so it reads again what is edited between the steps.
        copy.placements, copy.head = self.placements, self.head
        steps = self.columns.moved_in_steps(scorer.positions, np.arange(done), np.concatenate(new))
        copy.columns = await self._pacer.run(steps)
        newer = np.arange(len(scorer.positions.modelled), len(scorer.positions))
        copy._undescribed = newer
        await copy.describe_all()
        return copy

    async def _follow(self, waiting: list[None]) -> list[None]:
        head, has_grown = await self._database.read(read_head_since, self.head)
        if not has_grown:
            raise CatalogueReplaced
        if head.revision == self.head.revision:
            return waiting
        changed = head.changed_since(self.head)
        if changed != {PLACEMENTS}:
            self.columns.declare(head.types)
            await self._apply_edits(head, changed)
        if PLACEMENTS in changed:
            self.placements = Placements(await self._database.read(read_placements))
        self.head = head
        return waiting

    async def _apply_edits(self, head: Head, changed: Collection[str]) -> None:
        cursor, rewritten = (self.head.serial + 1, ""), []
        while edits := await self._database.read(store.edits_after, *cursor, EDITS_PER_STEP):
            # An edit that came after `head` may have changed anything. It is read again next time.
            names = changed if edits[-1][0] <= head.serial else self.columns.types
            rewritten.append(self._apply(edits, names))
            if len(edits) < EDITS_PER_STEP:
                break
            cursor = edits[-1][:2]
            await asyncio.sleep(0)  # and no longer, since every list waits for this
        self._undescribed = np.concatenate([*rewritten, self._undescribed])
        await self._describe_some(head)

    def _apply(self, edits: Sequence[Edit], changed: Collection[str]) -> Ints:
        """Writes only the `changed` columns. Returns the items whose text changed."""
        _, item_ids, categories, available, attributes, text_serials = zip(*edits, strict=True)
        positions = self._scorer.positions.add(item_ids)
        listed = _parsed(categories) if CATEGORIES in changed else None
        self.columns.update(positions, available=available, categories=listed)
        if names := [name for name in self.columns.types if name in changed and name != CATEGORIES]:
            values = _parsed(attributes)
            for name in names:
                self.columns.set_attribute(name, positions, [each.get(name) for each in values])
        seen = self.head.serial or -1  # a text from before the upgrade has the serial 0
        rewritten: Ints = positions[np.array(text_serials) > seen]
        return rewritten

    async def _describe_some(self, head: Head) -> None:
        """The latest edits first."""
        async with self._describing:
            scorer, owed = self._scorer, self._undescribed
            self._undescribed = owed = owed[scorer.wants_text(owed)]
            if not len(step := owed[:TEXTS_PER_STEP]):
                return
            item_ids = scorer.positions.names(step)
            serial, texts = await self._database.read(store.texts_of, item_ids, head.types)
            scorer.describe(scorer.positions.add(list(texts)), list(texts.values()))
            self._described_serial = max(self._described_serial, serial)
            # Edits that came meanwhile stand before these.
            since = self._undescribed[: len(self._undescribed) - len(owed)]
            self._undescribed = np.append(since, owed[len(step) :])


def _parsed(documents: Iterable[str]) -> list[Any]:
    values: list[Any] = orjson.loads(f"[{','.join(documents)}]")
    return values
