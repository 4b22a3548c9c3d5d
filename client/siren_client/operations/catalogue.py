"""Items, attributes and placements."""

from collections.abc import Iterable
from typing import Unpack

from siren_client.transport import Call, listed, operation
from siren_client.types import (
    Attribute,
    Details,
    Id,
    Item,
    ItemsPage,
    Placement,
    SavedOptions,
)


class CatalogueOperations:
    @operation
    def put_item(self, item_id: Id, **details: Unpack[Details]) -> Call[Item]:
        """Replaces the item's details. Left out, `available` stays as it is."""
        return Call("PUT", ("items", item_id), details)

    @operation
    def put_items(self, items: Iterable[Item]) -> Call[int]:
        return Call("PUT", ("items",), list(items), member="stored")

    @operation
    def patch_item(self, item_id: Id, **details: Unpack[Details]) -> Call[Item]:
        """Changes only what is named. An attribute of None is removed."""
        return Call("PATCH", ("items", item_id), details)

    @operation
    def patch_items(self, items: Iterable[Item]) -> Call[int]:
        return Call("PATCH", ("items",), list(items), member="stored")

    @operation
    def get_item(self, item_id: Id) -> Call[Item]:
        return Call("GET", ("items", item_id))

    @operation
    def get_items(self, item_ids: Iterable[Id]) -> Call[list[Item]]:
        ids = listed(item_ids)
        if not ids:  # without any, the route lists the catalogue
            raise ValueError("give at least one id")
        return Call("GET", ("items",), query={"id": ids}, member="items")

    @operation
    def list_items(self, *, search: str = "", after: str = "", limit: int = 100) -> Call[ItemsPage]:
        return Call("GET", ("items",), query={"search": search, "after": after, "limit": limit})

    @operation
    def delete_items(self, item_ids: Iterable[Id]) -> Call[int]:
        return Call("DELETE", ("items",), query={"id": listed(item_ids)}, member="deleted")

    @operation
    def attributes(self, names: Iterable[str] = (), *, limit: int = 20) -> Call[list[Attribute]]:
        """These or all of them, each with its `limit` commonest values."""
        query = {"name": listed(names), "limit": limit}
        return Call("GET", ("attributes",), query=query, member="attributes")

    @operation
    def put_placement(self, name: str, /, **options: Unpack[SavedOptions]) -> Call[Placement]:
        """Needs the admin key."""
        return Call("PUT", ("placements", name), options)

    @operation
    def get_placement(self, name: str) -> Call[Placement]:
        return Call("GET", ("placements", name))

    @operation
    def list_placements(self) -> Call[list[Placement]]:
        return Call("GET", ("placements",), member="placements")

    @operation
    def delete_placement(self, name: str) -> Call[None]:
        """Needs the admin key."""
        return Call("DELETE", ("placements", name))
