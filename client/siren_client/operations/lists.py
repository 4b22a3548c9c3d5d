"""Lists of items and of users."""

from collections.abc import Iterable
from typing import Unpack

from siren_client.transport import Call, listed, operation, present
from siren_client.types import (
    Id,
    ItemEvent,
    ItemList,
    ItemRating,
    ListOptions,
    Row,
    RowList,
    UserList,
)

# The others may outgrow a URL, or are not plain text.
_QUERY_OPTIONS = {"k", "placement", "source", "rotate", "diversity", "explain", "titles", "track"}


class ListOperations:
    @operation
    def recommend(self, user_id: Id, **options: Unpack[ListOptions]) -> Call[ItemList]:
        path = ("users", user_id, "recommendations")
        if options.keys() <= _QUERY_OPTIONS:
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
        self,
        ratings: Iterable[ItemRating] = (),
        events: Iterable[ItemEvent] = (),
        *,
        user_id: Id | None = None,
        **options: Unpack[ListOptions],
    ) -> Call[ItemList]:
        """For an anonymous visitor, or as if a user had also given these. They are not stored."""
        person = {"user_id": user_id, "ratings": list(ratings), "events": list(events) or None}
        return Call("POST", ("recommendations",), present({**person, **options}))

    @operation
    def page(
        self,
        user_id: Id | None,
        rows: Iterable[Row],
        *,
        ratings: Iterable[ItemRating] = (),
        events: Iterable[ItemEvent] = (),
        exclude: Iterable[Id] = (),
        track: bool = True,
    ) -> Call[list[RowList]]:
        """A list for each row, with no item twice."""
        person = {"user_id": user_id, "ratings": list(ratings), "events": list(events)}
        body = {**person, "rows": list(rows), "exclude": listed(exclude), "track": track}
        return Call("POST", ("recommendations", "page"), body, member="rows")

    @operation
    def rank(
        self, user_id: Id, item_ids: Iterable[Id], **options: Unpack[ListOptions]
    ) -> Call[ItemList]:
        return Call("POST", ("users", user_id, "rank"), {"item_ids": listed(item_ids), **options})

    @operation
    def trending(
        self, *, user_id: Id | None = None, **options: Unpack[ListOptions]
    ) -> Call[ItemList]:
        return Call("POST", ("trending",), present({"user_id": user_id, **options}))

    @operation
    def similar_items(
        self, item_id: Id, *, user_id: Id | None = None, **options: Unpack[ListOptions]
    ) -> Call[ItemList]:
        return Call("POST", ("items", item_id, "similar"), present({"user_id": user_id, **options}))

    @operation
    def similar_users(self, user_id: Id, k: int = 20) -> Call[UserList]:
        return Call("GET", ("users", user_id, "similar"), query={"k": k})

    @operation
    def audience(self, item_id: Id, k: int = 20) -> Call[UserList]:
        return Call("GET", ("items", item_id, "audience"), query={"k": k})
