"""The two clients, which have the same methods."""

from siren_client.operations.catalogue import CatalogueOperations
from siren_client.operations.feedback import FeedbackOperations
from siren_client.operations.lists import ListOperations
from siren_client.operations.results import ResultOperations
from siren_client.transport import Awaiting, Blocking


class Operations(FeedbackOperations, ListOperations, CatalogueOperations, ResultOperations):
    pass


class Client(Blocking, Operations):
    """`with Client(url, key) as siren: siren.recommend("7", k=20)`"""


class AsyncClient(Awaiting, Operations):
    """`async with AsyncClient(url, key) as siren: await siren.recommend("7", k=20)`"""
