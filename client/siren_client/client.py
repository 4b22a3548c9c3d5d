"""The API's operations."""

from collections.abc import Iterable
from datetime import datetime
from typing import Unpack

from siren_client.transport import Awaiting, Blocking, Call, listed, operation
from siren_client.types import (
    Details,
    Id,
    Item,
    ItemList,
    ItemRating,
    ItemsPage,
    ListOptions,
    Rating,
    RatingsPage,
    UserList,
)


class Operations:
    @operation
    def rate(
        self, user_id: Id, item_id: Id, rating: float, timestamp: datetime | None = None
    ) -> Call[int]:
        body = Rating(user_id=user_id, item_id=item_id, rating=rating, timestamp=timestamp)
        return Call("POST", ("ratings",), body, member="stored")

    @operation
    def rate_many(self, ratings: Iterable[Rating]) -> Call[int]:
        """Stored whole or not at all."""
        return Call("POST", ("ratings",), list(ratings), member="stored")

    @operation
    def ratings(self, user_id: Id, *, after: str = "", limit: int = 100) -> Call[RatingsPage]:
        return Call("GET", ("users", user_id, "ratings"), query={"after": after, "limit": limit})

    @operation
    def delete_rating(self, user_id: Id, item_id: Id) -> Call[None]:
        return Call("DELETE", ("users", user_id, "ratings", item_id))

    @operation
    def erase_user(self, user_id: Id) -> Call[None]:
        """Needs the admin key."""
        return Call("DELETE", ("users", user_id))

    @operation
    def recommend(self, user_id: Id, **options: Unpack[ListOptions]) -> Call[ItemList]:
        path = ("users", user_id, "recommendations")
        if options.keys() <= {"k", "diversity", "explain", "titles"}:  # lists may outgrow a URL
            return Call("GET", path, query=options)
        return Call("POST", path, options)

    @operation
    def recommend_many(
        self, user_ids: Iterable[Id], **options: Unpack[ListOptions]
    ) -> Call[list[ItemList]]:
        body = {"user_ids": listed(user_ids), **options}
        return Call("POST", ("recommendations", "batch"), body, member="lists")

    @operation
    def recommend_for(
        self, ratings: Iterable[ItemRating], **options: Unpack[ListOptions]
    ) -> Call[ItemList]:
        """For an anonymous visitor. Nothing is stored."""
        return Call("POST", ("recommendations",), {"ratings": list(ratings), **options})

    @operation
    def rank(
        self, user_id: Id, item_ids: Iterable[Id], **options: Unpack[ListOptions]
    ) -> Call[ItemList]:
        return Call("POST", ("users", user_id, "rank"), {"item_ids": listed(item_ids), **options})

    @operation
    def trending(self, **options: Unpack[ListOptions]) -> Call[ItemList]:
        return Call("POST", ("trending",), options)

    @operation
    def similar_items(self, item_id: Id, **options: Unpack[ListOptions]) -> Call[ItemList]:
        return Call("POST", ("items", item_id, "similar"), options)

    @operation
    def similar_users(self, user_id: Id, k: int = 20) -> Call[UserList]:
        return Call("GET", ("users", user_id, "similar"), query={"k": k})

    @operation
    def audience(self, item_id: Id, k: int = 20) -> Call[UserList]:
        return Call("GET", ("items", item_id, "audience"), query={"k": k})

    @operation
    def put_item(self, item_id: Id, **details: Unpack[Details]) -> Call[Item]:
        """Replaces all the item's details."""
        return Call("PUT", ("items", item_id), details)

    @operation
    def put_items(self, items: Iterable[Item]) -> Call[int]:
        return Call("PUT", ("items",), list(items), member="stored")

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


class Client(Blocking, Operations):
    """`with Client(url, key) as siren: siren.recommend("7", k=20)`"""


class AsyncClient(Awaiting, Operations):
    """`async with AsyncClient(url, key) as siren: await siren.recommend("7", k=20)`"""
