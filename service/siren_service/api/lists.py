"""Routes that answer with a list of items or of users."""

from collections.abc import AsyncIterator
from typing import Any

import orjson
from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from siren_model.data.kinds import RATING
from siren_model.ranking.request import SourceName
from siren_service import limits
from siren_service.api import shapes
from siren_service.api.batches import many
from siren_service.api.context import Context, PathId, Services, as_json
from siren_service.api.events import ItemEvent, check_kinds
from siren_service.api.queries import add_query_route
from siren_service.api.ratings import ItemRating
from siren_service.errors import FieldError
from siren_service.serving import people
from siren_service.serving.intake import outside
from siren_service.serving.options import K, ServedOptions, ViewerOptions
from siren_service.serving.pages import Seed, make_page
from siren_service.serving.requests import Answer, Listing, ListRequest, TrialRow

router = APIRouter(tags=["lists"])
OWN, TRENDING, SIMILAR = (
    "/users/{user_id:id}/recommendations",
    "/trending",
    "/items/{item_id:id}/similar",
)
IN_BODY = "As the GET route, for options that are too long for a URL."


def add_query_routes(app_router: APIRouter) -> None:
    """The GET routes for lists of items, which share their endpoints with the POST routes."""
    add_query_route(app_router, OWN, recommendations, shapes.UserItems)
    add_query_route(app_router, TRENDING, trending, shapes.ItemList)
    add_query_route(app_router, SIMILAR, similar_items, shapes.SimilarItems)


@router.post(
    OWN, response_model=shapes.UserItems, name="recommendations_by_body", description=IN_BODY
)
async def recommendations(user_id: PathId, options: ServedOptions, services: Context) -> Response:
    """From the user's current ratings and events. An unknown user gets the trending list."""
    answer = await services.lists.one(ListRequest(options, user_id, track=options.track))
    return as_json(_members(answer, user_id=user_id))


@router.post("/users/{user_id:id}/rank", response_model=shapes.UserItems)
async def rank_candidates(user_id: PathId, asked: shapes.Candidates, services: Context) -> Response:
    """The given items, best first, less those that are rated, unavailable or unknown."""
    request = ListRequest(asked, user_id, candidates=asked.item_ids, track=asked.track)
    return as_json(_members(await services.lists.one(request), user_id=user_id))


@router.post("/recommendations", response_model=shapes.ItemList)
async def visitor_recommendations(visitor: shapes.Visitor, services: Context) -> Response:
    """For someone who gave these ratings and events. They are not stored."""
    trial = await _trial(visitor, services)
    request = ListRequest(visitor, visitor.user_id or "", trial=trial, track=visitor.track)
    return as_json(_members(await services.lists.one(request)))


@router.post("/recommendations/batch", response_model=shapes.ManyLists)
async def many_recommendations(asked: shapes.ManyUsers, services: Context) -> Response:
    """A list for each user, in the order given. A swap meanwhile does not change the model."""
    if len(asked.user_ids) * asked.k > limits.ITEMS_PER_CALL:
        raise FieldError("k", f"the limit is {limits.ITEMS_PER_CALL} items over all the users")
    steps, user_ids = services.lists.many(asked.user_ids, asked), iter(asked.user_ids)

    def encoded(answers: list[Answer]) -> bytes:
        return b",".join(orjson.dumps(_members(each, user_id=next(user_ids))) for each in answers)

    # Lists are made only as fast as the client reads. The first step may still be refused.
    first = encoded(await anext(steps, []))

    async def parts() -> AsyncIterator[bytes]:
        yield b'{"lists":[' + first
        async for answers in steps:
            yield b"," + encoded(answers)
        yield b"]}"

    return StreamingResponse(parts(), media_type="application/json")


@router.post("/recommendations/page", response_model=shapes.PageItems)
async def page_of_recommendations(page: shapes.Page, services: Context) -> Response:
    """Several rows, with no item twice."""
    trial, requests = await _trial(page, services), []
    for at, row in enumerate(page.rows):
        if row.item_id and row.source == "personal" and "source" in row.model_fields_set:
            raise FieldError(f"rows.{at}.item_id", "only a row of similar items takes one")
        source: SourceName = "similar" if row.item_id or row.source == "similar" else "personal"
        user_id = page.user_id or ""
        requests.append(ListRequest(row, user_id, source, row.item_id, None, trial, page.track))
    made = await make_page(services.worker, services.lists, requests, page.exclude)
    rows = [
        _members(answer, name=row.name, **(seed._asdict() if seed else dict.fromkeys(Seed._fields)))
        for row, (answer, seed) in zip(page.rows, made, strict=True)
    ]
    return as_json({"user_id": page.user_id, "rows": rows})


@router.post(TRENDING, response_model=shapes.ItemList, name="trending_by_body", description=IN_BODY)
async def trending(options: ViewerOptions, services: Context) -> Response:
    """What is liked lately. It follows new ratings and events within five seconds."""
    request = ListRequest(options, options.user_id or "", "trending", track=options.track)
    return as_json(_members(await services.lists.one(request)))


@router.post(
    SIMILAR, response_model=shapes.SimilarItems, name="similar_items_by_body", description=IN_BODY
)
async def similar_items(item_id: PathId, options: ViewerOptions, services: Context) -> Response:
    """By cosine, lessened for rarely rated items. A new item without text gets trending."""
    request = ListRequest(options, options.user_id or "", "similar", item_id, track=options.track)
    return as_json(_members(await services.lists.one(request), item_id=item_id))


@router.get("/users/{user_id:id}/similar", response_model=shapes.SimilarUsers)
async def similar_users(user_id: PathId, services: Context, k: K = 20) -> Response:
    """Users of the last training whose taste is nearest to this user's."""
    found = await people.similar_users(services.worker, user_id, k)
    return as_json({"user_id": user_id, **_users(found)})


@router.get("/items/{item_id:id}/audience", response_model=shapes.Audience)
async def audience(item_id: PathId, services: Context, k: K = 20) -> Response:
    """The users who score the item highest, of those who could be recommended it."""
    found = await people.audience(services.worker, item_id, k)
    return as_json({"item_id": item_id, **_users(found)})


async def _trial(person: shapes.Person, services: Services) -> list[TrialRow]:
    worker = services.worker
    ratings = await many(person.ratings, ItemRating, services, "ratings")
    bounds = worker.settings.bounds(worker.stored_scale)
    if refusal := outside([each.rating for each in ratings], *bounds, "ratings.{}."):
        raise refusal
    events = await many(person.events, ItemEvent, services, "events")
    kinds = worker.settings.kinds
    check_kinds([each.event for each in events], kinds, "events.{}.")
    codes = kinds.codes(each.event for each in events).tolist()
    return [TrialRow(each.item_id, RATING, each.rating, each.timestamp) for each in ratings] + [
        TrialRow(each.item_id, code, each.count, each.timestamp)
        for each, code in zip(events, codes, strict=True)
    ]


def _members(answer: Answer, **subject: str | None) -> dict[str, Any]:
    listing, arm = answer.listing, answer.arm
    if listing.rendered is None:
        # Copied, since orjson's own bytes keep a buffer of 16 KB or more.
        listing.rendered = orjson.Fragment(memoryview(orjson.dumps(_items(listing))).tobytes())
    members = {
        **subject,
        "list_id": answer.list_id,
        "model_version": answer.model_version,
        "degraded": answer.degraded,
        "source": listing.source,
        "items": listing.rendered,
    }
    if arm and arm.name:
        members |= {"experiment": arm.experiment, "arm": arm.name}
    return members


def _items(listing: Listing) -> list[dict[str, Any]]:
    items: list[dict[str, Any]] = [
        {"item_id": item_id, "score": score}
        for item_id, score in zip(listing.item_ids, listing.scores, strict=True)
    ]
    for item, reasons in zip(items, listing.reasons or (), strict=False):
        item["because"] = [
            {"item_id": item_id, "contribution": contribution, "event": event}
            for item_id, contribution, event in reasons
        ]
    if listing.titles:
        for item in items:
            for entry in (item, *item.get("because", ())):
                entry["title"], entry["categories"] = listing.titles[entry["item_id"]]
    return items


def _users(found: people.RankedUsers) -> dict[str, Any]:
    users = [{"user_id": user_id, "score": score} for user_id, score in found.users]
    return {"model_version": found.model_version, "users": users}
