"""Lists of users, from the user indexes. Never cached, so an erased user is gone at once."""

from typing import Any

import numpy as np

from siren_model.arrays import Floats
from siren_service.errors import DatabaseDown, NotFound
from siren_service.serving.answers import item_vector, queries
from siren_service.serving.drafts import DECIMALS
from siren_service.serving.state import UNKNOWN_USER, ServingState
from siren_service.serving.worker import Worker
from siren_service.store.users import ids_of_keys

LARGEST_ROUND = 8_192


async def similar_users(worker: Worker, user_id: str, k: int) -> dict[str, Any]:
    shelf, profiles, degraded = await worker.view([user_id])
    if degraded:
        raise DatabaseDown
    if (profile := profiles[user_id]) is UNKNOWN_USER:
        raise NotFound(f"there is no user {user_id!r}")
    (query,) = queries(shelf, [profile])
    found = await _search(worker, shelf, "similar_users", query, k + 1)
    others = [user for user in found if user["user_id"] != user_id][:k]
    return {"user_id": user_id, "model_version": shelf.version, "users": others}


async def audience(worker: Worker, item_id: str, k: int) -> dict[str, Any]:
    """The users who score the item highest, of those who have not rated it."""
    shelf = worker.shelf
    found = await _search(worker, shelf, "users", item_vector(shelf, item_id), k, item_id)
    return {"item_id": item_id, "model_version": shelf.version, "users": found}


async def _search(
    worker: Worker,
    shelf: ServingState,
    index: str,
    query: Floats | None,
    k: int,
    not_rating: str = "",
) -> list[dict[str, Any]]:
    if shelf.model is None or query is None:
        return []
    unseen, wanted = np.ones(len(shelf.model.user_ids), bool), 2 * k
    found: list[dict[str, Any]] = []
    while len(found) < k and unseen.any():
        rows, scores = shelf.model.indexes[index].search(query, wanted, unseen)
        unseen[rows] = False
        keys = list(map(int, shelf.model.user_ids.names(rows)))
        ids = await worker.database.read(ids_of_keys, keys, not_rating)
        found += [
            {"user_id": ids[key], "score": round(score, DECIMALS)}
            for key, score in zip(keys, scores.tolist(), strict=True)
            if key in ids
        ]
        wanted = min(4 * wanted, LARGEST_ROUND)
    return sorted(found, key=lambda user: -user["score"])[:k]
