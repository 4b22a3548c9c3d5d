"""Every kind of list of items, as the bytes of its JSON answer."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import orjson

from siren_model.arrays import Floats
from siren_service import metrics
from siren_service.errors import DatabaseDown, NotFound
from siren_service.serving.batcher import Batcher
from siren_service.serving.drafts import Draft
from siren_service.serving.options import ListOptions
from siren_service.serving.state import UNKNOWN_USER, Profile, ServingState
from siren_service.serving.worker import View, Worker
from siren_service.store import catalogue

USERS_PER_STEP = 32  # computed between two turns of the event loop
Request = tuple[str, ListOptions]


class Answers:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._requests = Batcher(self._for_waiting_users)

    def for_user(self, user_id: str, options: ListOptions) -> asyncio.Future[bytes]:
        return self._requests.submit((user_id, options))

    async def for_users(
        self, user_ids: Sequence[str], options: ListOptions, *, cached: bool = True
    ) -> list[bytes]:
        view, answers = await self._worker.view(user_ids), []
        for start in range(0, len(user_ids), USERS_PER_STEP):
            step = [(user_id, options) for user_id in user_ids[start : start + USERS_PER_STEP]]
            answers += await self._for_users(view, step, cached=cached)
            await asyncio.sleep(0)
        return answers

    async def trending(self, options: ListOptions) -> bytes:
        return await self.for_user("", options)  # no user has the empty id

    async def for_visitor(
        self, ratings: Mapping[str, tuple[float, float]], options: ListOptions
    ) -> bytes:
        """`ratings` gives each item id's value and time, which is infinite for "now"."""
        view = await self._worker.view()
        shelf = view.shelf
        rated = shelf.positions.find(list(ratings))
        given = np.array([ratings[name] for name in shelf.positions.names(rated)]).reshape(-1, 2)
        profile = shelf.profile(0, 0, rated, given[:, 0], given[:, 1].clip(max=time.time()))
        # An item may be known to the store alone, and reach the list by the catalogue.
        options = options.model_copy(update={"exclude": [*options.exclude, *ratings]})
        return await self._single(view, Draft(profile, options, queries(shelf, [profile])[0]))

    async def ranking(self, user_id: str, item_ids: list[str], options: ListOptions) -> bytes:
        view = await self._worker.view([user_id])
        shelf, profile = view.shelf, view.profiles[user_id]
        if len(shelf.positions.find(item_ids)) < len(item_ids):
            with suppress(DatabaseDown):
                stored = await self._worker.database.read(catalogue.get_items, item_ids)
                shelf.add([item.item_id for item in stored])
        draft = Draft(profile, options, queries(shelf, [profile])[0], candidates=item_ids)
        return await self._single(view, draft, user_id=user_id)

    async def similar_items(self, item_id: str, options: ListOptions) -> bytes:
        view = await self._worker.view()
        if not view.degraded:
            await self.require_item(item_id)
        position = (
            view.shelf.positions.find([item_id]) if view.degraded else view.shelf.add([item_id])
        )
        draft = Draft(
            UNKNOWN_USER._replace(rated=position), options, item_vector(view.shelf, item_id)
        )
        draft.index = "similar_items"
        return await self._single(view, draft, item_id=item_id)

    async def require_item(self, item_id: str) -> catalogue.Item:
        for item in await self._worker.database.read(catalogue.get_items, [item_id]):
            return item
        raise NotFound(f"there is no item {item_id!r}")

    async def _for_waiting_users(self, requests: list[Request]) -> list[bytes]:
        view = await self._worker.view(user_id for user_id, _ in requests)
        return await self._for_users(view, requests, cached=True)

    async def _for_users(self, view: View, requests: list[Request], *, cached: bool) -> list[bytes]:
        shelf, cache = view.shelf, self._worker.cache
        cached = cached and not view.degraded
        asked = [(view.profiles[user_id], options) for user_id, options in requests]
        revisions = (shelf.catalogue_revision, shelf.trending_revision)
        keys = [_cache_key(shelf, profile, options) for profile, options in asked]
        bodies = await cache.get(keys) if cached else [b""] * len(keys)
        missing = [at for at, body in enumerate(bodies) if not body]
        if missing:
            vectors = queries(shelf, [asked[at][0] for at in missing])
            scans = shelf.model.indexes["items"].scans(vectors) if shelf.model else vectors
            drafts = [
                Draft(*asked[at], query, scan)
                for at, query, scan in zip(missing, vectors, scans, strict=True)
            ]
            view = await self._complete(view, drafts)
            fresh = {}
            for at, draft in zip(missing, drafts, strict=True):
                bodies[at] = body = draft.json()
                if draft.is_repeatable:
                    fresh[keys[at]] = body
            unmoved = revisions == (shelf.catalogue_revision, shelf.trending_revision)
            if cached and unmoved and not view.degraded:
                cache.put(fresh)
        if cached:
            metrics.count_cache(hits=len(bodies) - len(missing), misses=len(missing))
        return [
            _answer(view, body, {"user_id": user_id} if user_id else {})
            for (user_id, _), body in zip(requests, bodies, strict=True)
        ]

    async def _single(self, view: View, draft: Draft, **subject: str) -> bytes:
        view = await self._complete(view, [draft])
        return _answer(view, draft.json(), subject)

    async def _complete(self, view: View, drafts: list[Draft]) -> View:
        """Select each draft's items, and add what only the database knows."""
        shelf, database = view.shelf, self._worker.database
        for draft in drafts:
            draft.select(shelf)
        # An item created by being rated is unknown here until the next trending snapshot.
        short = [
            d for d in drafts if d.is_short and d.candidates is None and not d.options.category
        ]
        titled = [draft for draft in drafts if draft.options.titles]
        try:
            if short:
                most = max(
                    d.options.k + len(d.options.exclude) + len(d.profile.rated) for d in short
                )
                shelf.add(await database.read(catalogue.available_ids, most))
                for draft in short:
                    draft.select(shelf)
            if titled:
                named = [item_id for draft in titled for item_id in draft.named_ids()]
                items = await database.read(catalogue.get_items, named)
                by_id = {item.item_id: item for item in items}
                for draft in titled:
                    draft.add_titles(by_id)
        except DatabaseDown:
            return view._replace(degraded=True)
        return view


def queries(shelf: ServingState, profiles: Sequence[Profile]) -> Sequence[Floats | None]:
    if shelf.model is None:
        return [None] * len(profiles)
    keys = [str(profile.key) for profile in profiles]
    return shelf.model.queries(keys, [profile.history for profile in profiles])


def item_vector(shelf: ServingState, item_id: str) -> Floats | None:
    row = shelf.positions.modelled.rows([item_id])[0]
    return shelf.model.item_vectors[row] if shelf.model and row >= 0 else None


def _cache_key(shelf: ServingState, profile: Profile, options: ListOptions) -> bytes:
    """A list that the encoder computes stays cached when the trending snapshot is replaced."""
    is_encoded = shelf.model and shelf.model.encoder and len(profile.history.items)
    return b"%a:%x:%x:%x:%x:%b" % (
        shelf.version,
        shelf.catalogue_revision,
        0 if is_encoded else shelf.trending_revision,
        profile.key,
        profile.revision,
        options.digest,
    )


def _answer(view: View, body: bytes, subject: dict[str, str]) -> bytes:
    metrics.count_list(body.startswith(b'"source":"trending"'), view.degraded)
    head = {**subject, "model_version": view.shelf.version, "degraded": view.degraded}
    return b"%b,%b" % (orjson.dumps(head)[:-1], body)
