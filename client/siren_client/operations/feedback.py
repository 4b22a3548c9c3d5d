"""Ratings, events and users."""

from collections.abc import Iterable
from typing import Unpack

from siren_client.transport import Call, operation, present
from siren_client.types import (
    Event,
    EventChoice,
    EventDetails,
    EventsPage,
    Id,
    Merged,
    Rating,
    RatingsPage,
    Time,
)


class FeedbackOperations:
    @operation
    def rate(
        self,
        user_id: Id,
        item_id: Id,
        rating: float,
        timestamp: Time | None = None,
        *,
        list_id: str | None = None,
    ) -> Call[int]:
        body = {"user_id": user_id, "item_id": item_id, "rating": rating, "timestamp": timestamp}
        return Call("POST", ("ratings",), present({**body, "list_id": list_id}), member="stored")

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
    def send_event(
        self, user_id: Id, item_id: Id, event: str, **details: Unpack[EventDetails]
    ) -> Call[int]:
        body = {"user_id": user_id, "item_id": item_id, "event": event, **details}
        return Call("POST", ("events",), body, member="stored")

    @operation
    def send_events(self, events: Iterable[Event]) -> Call[int]:
        """Stored whole or not at all."""
        return Call("POST", ("events",), list(events), member="stored")

    @operation
    def events(
        self,
        user_id: Id,
        *,
        item_id: Id | None = None,
        event: str | None = None,
        after: str = "",
        limit: int = 100,
    ) -> Call[EventsPage]:
        """The newest first."""
        query = {"item_id": item_id, "event": event, "after": after, "limit": limit}
        return Call("GET", ("users", user_id, "events"), query=query)

    @operation
    def delete_events(self, user_id: Id, **which: Unpack[EventChoice]) -> Call[int]:
        """Those with this `item_id`, of this kind of `event`, or both."""
        if None in which.values():  # left out, it would delete more than was meant
            raise TypeError("item_id and event may be left out, but cannot be None")
        return Call("DELETE", ("users", user_id, "events"), query=which, member="deleted")

    @operation
    def merge_user(self, user_id: Id, *, visitor_id: Id) -> Call[Merged]:
        """Move all of the visitor's ratings and events to the user."""
        return Call("POST", ("users", user_id, "merge"), {"from": visitor_id})

    @operation
    def erase_user(self, user_id: Id) -> Call[None]:
        """Needs the admin key."""
        return Call("DELETE", ("users", user_id))
