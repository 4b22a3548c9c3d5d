"""A typed client for siren-recommender's API. It needs only httpx."""

from siren_client.client import AsyncClient, Client
from siren_client.transport import ApiError
from siren_client.types import Item, ItemList, ListOptions, Rating, UserList

__all__ = [
    "ApiError",
    "AsyncClient",
    "Client",
    "Item",
    "ItemList",
    "ListOptions",
    "Rating",
    "UserList",
]
