from datetime import UTC, datetime, timedelta

import pytest

from siren_service import limits
from siren_service.api.events import EventsPage
from support.camps import camp_ratings
from support.servers import wait_until
from support.service import Api, ids, retrain, store_ratings

NOON = "2024-05-01T12:00:00Z"


def send(site, *events, user=None):
    body = [{"user_id": user or site.user, **event} for event in events]
    assert site.http.post("/events", json=body).json() == {"stored": len(body)}


def stored(site, user=None, **query):
    answer = site.two.http.get(f"/users/{user or site.user}/events", params=query).json()
    return EventsPage(**answer).events


def done(site, user=None):
    return [(each.item_id, each.event) for each in stored(site, user)]


def test_an_event_is_read_back_whole_and_the_newest_comes_first(site):
    site.one.put_item("a1", title="First")
    bought = {"item_id": "a1", "event": "purchase", "count": 2, "value": 19.9, "event_id": "7"}
    send(site, bought | {"timestamp": NOON, "event_id": 7, "list_id": "x"})
    send(site, *({"item_id": item_id, "event": "view"} for item_id in ("a3", "a2", "a2")))
    assert done(site) == [("a2", "view"), ("a2", "view"), ("a3", "view"), ("a1", "purchase")]
    (found,) = stored(site, event="purchase")
    assert found.model_dump(mode="json") == bought | {
        "timestamp": NOON,
        "list_id": "x",
        "title": "First",
    }
    assert site.http.get("/users", params={"search": site.user}).json()["users"]


def test_sending_again_changes_nothing_even_after_a_deletion(site):
    ahead = (datetime.now(UTC) + timedelta(minutes=3)).isoformat()
    batch = [
        {"item_id": "a1", "event": "cart", "timestamp": NOON},
        {"item_id": "a1", "event": "view", "timestamp": NOON},
        {"item_id": "a1", "event": "view", "timestamp": ahead},
        {"item_id": "a2", "event": "cart", "event_id": "one"},
        {"item_id": "a2", "event": "cart", "event_id": "two"},
    ]
    send(site, *batch, *batch)
    first = stored(site)
    send(site, *batch, {"item_id": "a3", "event": "view", "event_id": "one"})
    assert (stored(site), len(first)) == (first, 5)
    path = f"/users/{site.user}/events"
    assert site.http.delete(path, params={"item_id": "a1", "event": "view"}).json() == {
        "deleted": 2
    }
    assert site.http.delete(path, params={"item_id": "a2"}).json() == {"deleted": 2}
    assert site.http.delete(path, params={"item_id": "a2"}).json() == {"deleted": 0}
    assert site.http.delete(path).status_code == 422
    send(site, *batch)
    assert done(site) == [("a1", "cart")]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("event", "addtocart"),
        ("event", "rating"),
        ("event", "any"),
        ("count", 0),
        ("count", -1),
        ("count", "2"),
        ("value", 1e300),
        ("event_id", ""),
        ("list_id", "a\0"),
        ("timestamp", "2999-01-01"),
        ("rating", 5),
    ],
)
def test_one_bad_field_is_named_and_nothing_of_the_batch_is_stored(site, field, value):
    good = {"user_id": site.user, "item_id": "a1", "event": "view"}
    answer = site.http.post("/events", json=[good, good | {field: value}])
    assert (answer.status_code, answer.json()["detail"][0]["field"]) == (422, f"1.{field}")
    assert done(site) == []


@pytest.mark.parametrize("field", ["value", "count"])
def test_a_number_that_is_not_finite_is_refused(site, field):
    body = f'{{"user_id": "{site.user}", "item_id": "a1", "event": "view", "{field}": NaN}}'
    answer = site.http.post("/events", content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code == 422


def test_pages_cover_every_event_once_with_the_longest_ids_too(site):
    longest = "".join(chr(0x1F300 + 3 * n) for n in range(limits.ID_LENGTH - 1))
    send(
        site,
        *(
            {"item_id": f"a{n % 3}", "event": "view", "timestamp": 1_700_000_000 + n // 3}
            for n in range(9)
        ),
    )
    at_once = {"item_id": f"{longest}!", "event": "view", "timestamp": NOON}
    send(site, *(at_once | {"event_id": f"{longest}{n}"} for n in range(4)))
    paged, after = [], ""
    while after is not None:
        page = site.http.get(f"/users/{site.user}/events", params={"after": after, "limit": 2})
        paged, after = paged + EventsPage(**page.json()).events, page.json()["next"]
    assert (paged, len(paged)) == (stored(site), 13)
    for query in ({"after": "é"}, {"after": "WzFd"}, {"event": "veiw"}):
        answer = site.http.get(f"/users/{site.user}/events", params=query)
        assert (answer.status_code, answer.json()["detail"][0]["field"]) == (422, *query)


def test_a_hide_and_its_deletion_count_in_the_very_next_list_of_another_worker(site):
    site.one.rate(site.user, "a1", 5)
    best = ids(site.two.recommend(site.user))[0]
    send(site, {"item_id": best, "event": "hide"})
    assert best not in ids(site.two.recommend(site.user, k=1000))
    site.http.delete(f"/users/{site.user}/events", params={"item_id": best, "event": "hide"})
    assert best in ids(site.two.recommend(site.user))


def test_a_merge_moves_everything_once_and_can_be_repeated(site):
    visitor, shared = f"{site.user}-visitor", {"item_id": "a1", "event": "view", "timestamp": NOON}
    gone = {"item_id": "a5", "event": "hide", "timestamp": NOON}
    send(site, shared)
    send(site, shared, gone, {"item_id": "a2", "event": "hide"}, user=visitor)
    site.http.delete(f"/users/{visitor}/events", params={"item_id": "a5"})
    for user, item_id, rating in ((visitor, "a3", 1), (site.user, "a3", 5), (visitor, "a4", 2)):
        site.one.rate(user, item_id, rating)
    site.two.recommend(site.user)

    def merge(source):
        return site.http.post(f"/users/{site.user}/merge", json={"from": source})

    assert merge(visitor).json() == {"ratings": 1, "events": 1}
    assert merge(visitor).json() == {"ratings": 0, "events": 0}
    assert merge(site.user).status_code == 422
    send(site, gone)
    assert (done(site), done(site, visitor)) == ([("a2", "hide"), ("a1", "view")], [])
    rated = site.two.ratings(site.user)["ratings"]
    assert [(each["rating"], each["sentiment"]) for each in rated] == [(5, "like"), (2, "dislike")]
    assert not {"a2", "a3", "a4"} & set(ids(site.two.recommend(site.user, k=1000)))


def test_events_reach_trending_on_every_worker_and_erasure_takes_them_out(site):
    def trends():
        return ["bought-hit" in ids(each.trending(k=3)) for each in (site.one, site.two)]

    users = [f"{site.user}-{n}" for n in range(40)]
    did = [("bought-hit", "purchase"), ("a1", "hide"), ("a2", "hide"), ("a3", "hide")]
    body = [
        {"user_id": u, "item_id": item_id, "event": kind} for u in users for item_id, kind in did
    ]
    site.http.post("/events", json=body)
    wait_until(lambda: all(trends()))
    for user in users:
        site.one.erase_user(user)
    assert done(site, users[0]) == []
    wait_until(lambda: not any(trends()))


def test_a_training_settles_the_scale_and_a_site_can_add_kinds_and_a_retention():
    store_ratings(camp_ratings())
    retrain()
    old = {"user_id": "u", "item_id": "a1", "event": "follow", "timestamp": NOON}
    with Api(events="follow=bookmark") as api:
        stray = api.http.post("/ratings", json={"user_id": "u", "item_id": "a1", "rating": 10})
        assert "outside the scale of 1 to 5" in stray.text
        assert api.http.post("/events", json=[old, old | {"timestamp": None}]).is_success
    with Api(event_retention_days=30) as api:
        assert "SIREN_EVENTS" in api.http.post("/events", json=old).text
        path = "/users/u/events?event=follow"
        wait_until(lambda: len(api.http.get(path).json()["events"]) == 1)
        assert api.http.delete(path).json() == {"deleted": 1}
