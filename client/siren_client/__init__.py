"""A typed client for siren-recommender's API. It needs only httpx."""

from siren_client.client import AsyncClient, Client
from siren_client.filters import literal
from siren_client.reports import Arm, Experiment, Results
from siren_client.transport import ApiError
from siren_client.types import Event, Item, ItemList, ListOptions, Rating, Row, RowList, UserList

__all__ = [
    "ApiError",
    "Arm",
    "AsyncClient",
    "Client",
    "Event",
    "Experiment",
    "Item",
    "ItemList",
    "ListOptions",
    "Rating",
    "Results",
    "Row",
    "RowList",
    "UserList",
    "literal",
]
