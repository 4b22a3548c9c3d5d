"""Lists of users, from the user indexes. Never cached, so an erased user is gone at once."""

from typing import NamedTuple

import numpy as np

from siren_model.arrays import Floats
from siren_service.errors import DatabaseDown, NotFound
from siren_service.serving.profiles import UNKNOWN_USER
from siren_service.serving.requests import DECIMALS
from siren_service.serving.state import ServingState
from siren_service.serving.worker import Worker
from siren_service.store.catalogue import require_item
from siren_service.store.users import ids_of_keys

LARGEST_ROUND = 2_048


class RankedUsers(NamedTuple):
    model_version: str | None
    users: list[tuple[str, float]]  # each id with its score, best first


async def similar_users(worker: Worker, user_id: str, k: int) -> RankedUsers:
    state = worker.state
    profiles, degraded = await state.view([user_id])
    if degraded:
        raise DatabaseDown
    if (profile := profiles[user_id]) is UNKNOWN_USER:
        raise NotFound(f"there is no user {user_id!r}")
    (query,) = state.scorer.queries([str(profile.key)], [profile.history])
    found = await _search(worker, state, "similar_users", query.vector, k + 1) if query else []
    return RankedUsers(state.version, [user for user in found if user[0] != user_id][:k])


async def audience(worker: Worker, item_id: str, k: int) -> RankedUsers:
    """The users who score the item highest, of those who could be recommended it."""
    await worker.database.read(require_item, item_id)
    state = worker.state
    await state.view(())
    position = state.scorer.positions.add([item_id])
    if not state.scorer.has_vector(position).all():
        return RankedUsers(state.version, [])
    (vector,) = state.scorer.vectors(position)
    return RankedUsers(state.version, await _search(worker, state, "users", vector, k, item_id))


async def _search(
    worker: Worker, state: ServingState, index: str, query: Floats, k: int, item_id: str = ""
) -> list[tuple[str, float]]:
    """Leaves out users who were erased, and those who are never to be shown the item."""
    model = state.scorer.model
    assert model
    unseen, wanted = np.ones(len(model.user_ids), bool), 2 * k
    found: list[tuple[str, float]] = []
    while len(found) < k and unseen.any():
        await worker.pacer.step()
        rows, scores = model.indexes[index].search(query, wanted, unseen)
        unseen[rows] = False
        keys = list(map(int, model.user_ids.names(rows)))
        ids = await worker.database.read(ids_of_keys, keys, item_id)
        scored = zip(keys, scores.tolist(), strict=True)
        found += [(ids[key], round(score, DECIMALS)) for key, score in scored if key in ids]
        wanted = min(4 * wanted, LARGEST_ROUND)
    return sorted(found, key=lambda user: -user[1])[:k]
