"""Edits of items that wait together share one commit, so a stream of single prices is cheap."""

from collections.abc import Sequence
from itertools import batched, groupby
from typing import Any, NamedTuple

from sqlalchemy import Connection

from siren_model.errors import InputError
from siren_service.errors import NotFound
from siren_service.serving.batcher import Batcher
from siren_service.store.async_database import AsyncDatabase
from siren_service.store.catalogue import Item, edit_items, get_items

EDITS_PER_STEP = 250  # other requests run between two steps of one transaction

type Edit = dict[str, Any]


class _Request(NamedTuple):
    edits: Sequence[Edit]
    replace: bool  # a PUT. A PATCH neither replaces nor creates an item
    wants_item: bool


class ItemEditor:
    def __init__(self, database: AsyncDatabase) -> None:
        self._database = database
        self._batcher = Batcher(self._commit, capacity=EDITS_PER_STEP)

    async def edit_one(self, edit: Edit, *, replace: bool) -> Item:
        """Returns the item as the commit left it."""
        items = await self._batcher.submit(_Request([edit], replace, wants_item=True))
        return items[edit["item_id"]]

    async def edit_many(self, edits: Sequence[Edit], *, replace: bool) -> None:
        await self._batcher.submit(_Request(edits, replace, wants_item=False), len(edits))

    async def _commit(self, requests: list[_Request]) -> list[dict[str, Item] | Exception]:
        try:
            return [await self._database.write(_write, requests)] * len(requests)
        except (InputError, NotFound) as error:
            if len(requests) == 1:
                return [error]
        # One of them was refused, and that must not cost the others their edits.
        half = len(requests) // 2
        return await self._commit(requests[:half]) + await self._commit(requests[half:])


def _write(connection: Connection, requests: list[_Request]) -> dict[str, Item]:
    for replace, group in groupby(requests, lambda request: request.replace):
        edits = (edit for request in group for edit in request.edits)
        for step in batched(edits, EDITS_PER_STEP, strict=False):
            edit_items(connection, step, replace=replace, create=replace)
    wanted = [request.edits[0]["item_id"] for request in requests if request.wants_item]
    return {item.item_id: item for item in get_items(connection, wanted)} if wanted else {}
