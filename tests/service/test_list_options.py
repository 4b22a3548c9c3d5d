"""Events, rules, pages and trials on every route. One worker takes writes, and another reads."""

import csv
import io
import json

import pytest

from siren_service.api import shapes
from support.camps import ITEMS, share_of
from support.servers import wait_until
from support.service import ids, siren

OWN = "/users/{user}/recommendations"


def post(site, path, worker=1, **body):
    response = site.workers[worker].http.post(path.format(user=site.user), json=body)
    assert response.is_success, response.text
    return response.json()


def get(site, path, **query):
    response = site.workers[1].http.get(path.format(user=site.user), params=query)
    assert response.is_success, response.text
    return response.json()


def act(site, event, item_ids, user=None):
    events = [{"user_id": user or site.user, "item_id": i, "event": event} for i in item_ids]
    site.http.post("/events", json=events).raise_for_status()


def patch(site, edits):
    site.http.patch("/items", json=edits).raise_for_status()


def hits(site):
    text = site.workers[1].http.get("/metrics").text
    return float(text.partition('siren_cache_lookups_total{result="hit"} ')[2].split()[0])


@pytest.fixture
def shop(site):
    """Items a0 to a29 and b0 to b29 cost their number, and are of three brands."""
    patch(
        site,
        [
            {"item_id": item_id, "attributes": {"price": n, "brand": f"brand-{n % 3}"}}
            for camp in ITEMS.values()
            for n, item_id in enumerate(camp)
        ],
    )
    return site


def price(item_id):
    return int(item_id[1:])


def test_events_count_in_the_very_next_list_and_reasons_name_them(site):
    assert get(site, OWN)["source"] == "trending"
    act(site, "purchase", ITEMS["b"][:4])
    answer = get(site, OWN, k=8, explain=True, without_event="any")
    assert shapes.UserItems(**answer).source == "personal"
    assert share_of("b", ids(answer)) == 1
    assert {reason["event"] for item in answer["items"] for reason in item["because"]} == {
        "purchase"
    }


def test_rows_of_what_the_user_did_and_of_only_new_things(site):
    act(site, "purchase", ["a1", "a2", "new-bought"])
    act(site, "bookmark", ["b1"])
    assert set(ids(get(site, OWN, with_event="purchase"))) == {"a1", "a2", "new-bought"}
    assert set(ids(get(site, OWN, with_event=["bookmark", "cart"]))) == {"b1"}
    assert {"a1", "b1"} & set(ids(get(site, OWN, k=200, without_event="purchase"))) == {"b1"}
    refused = site.http.get("/trending?with_event=bought")
    assert (refused.status_code, refused.json()["detail"][0]["field"]) == (422, "with_event")


def test_a_hidden_item_is_in_none_of_the_users_lists_until_that_is_taken_back(site):
    def listed():
        answers = [
            get(site, OWN, k=200),
            get(site, "/trending", k=200, user_id=site.user),
            get(site, "/items/a2/similar", k=200, user_id=site.user),
            post(site, "/users/{user}/rank", item_ids=["a1"]),
        ]
        return ["a1" in ids(answer) for answer in answers]

    assert all(listed())
    act(site, "hide", ["a1"])
    assert not any(listed())
    assert "a1" in ids(get(site, "/trending", k=200))
    site.http.delete(f"/users/{site.user}/events?item_id=a1&event=hide").raise_for_status()
    assert all(listed())


def test_a_session_gets_the_list_of_a_user_with_those_events(site):
    done = [("view", "a1"), ("view", "a1"), ("cart", "a2"), ("return", "a3"), ("view", "a4")]
    events = [
        {"item_id": item_id, "event": event, "timestamp": 1.7e9 + 60 * n}
        for n, (event, item_id) in enumerate(done)
    ]
    visitor = post(site, "/recommendations", k=200, events=events)
    site.http.post("/events", json=[e | {"user_id": site.user} for e in events[:1]])
    mixed = post(site, "/recommendations", k=200, events=events[1:], user_id=site.user)
    site.http.post("/events", json=[e | {"user_id": site.user} for e in events[1:]])
    stored = get(site, OWN, k=200)
    assert ids(visitor)[:10] == ids(mixed)[:10] == ids(stored)[:10]
    assert "a3" not in ids(visitor) + ids(mixed)


def test_a_trial_replaces_a_stored_rating_and_stores_nothing(site):
    site.one.rate_many({"user_id": site.user, "item_id": i, "rating": 5} for i in ITEMS["a"][:5])
    trial = [{"item_id": item_id, "rating": 1} for item_id in ITEMS["a"][:5]]
    tried = post(site, "/recommendations", k=10, user_id=site.user, ratings=trial)
    assert share_of("a", ids(tried)) <= 0.1
    assert share_of("a", ids(get(site, OWN, k=10))) == 1


def every_list(site, **options):
    """Through the query where a route has one, and through the body."""
    query = {
        name: json.dumps(v) if isinstance(v, list | dict) else v for name, v in options.items()
    }
    paths = ("/users/a-1/recommendations", "/trending", "/items/b29/similar")
    return [
        *(get(site, path, **query) for path in paths),
        *(post(site, path, **options) for path in paths),
        post(site, "/recommendations", ratings=[{"item_id": "a29", "rating": 5}], **options),
        post(site, "/users/a-1/rank", item_ids=ITEMS["a"] + ITEMS["b"], **options),
        *post(site, "/recommendations/batch", user_ids=["a-1", site.user], **options)["lists"],
        *post(site, "/recommendations/page", user_id="a-1", rows=[options])["rows"],
    ]


def test_every_route_obeys_a_filter_a_boost_a_pin_and_a_cap(shop):
    rated = {rating["item_id"] for rating in shop.one.ratings("a-1")["ratings"]}
    pinned = next(i for i in ITEMS["b"][10:20] if i not in rated)
    for answer in every_list(
        shop,
        k=5,
        filter="price < 20",
        boosts=[{"filter": "price < 10", "factor": 1e9}],
        pins=[{"item_id": pinned, "position": 2}, {"item_id": "b25", "position": 1}],
        max_per={"brand": 2},
    ):
        first, second, *others = ids(answer)
        assert (second, len(others)) == (pinned, 3)
        assert all(price(item_id) < 10 for item_id in [first, *others])
        brands = [price(item_id) % 3 for item_id in ids(answer)]
        assert max(map(brands.count, brands)) == 2


def test_every_route_takes_a_placement_as_it_is_now_and_narrows_it(shop):
    for lowest in (5, 15):
        saved = {"k": 3, "filter": f"price >= {lowest}"}
        shop.http.put("/placements/new-row", json=saved).raise_for_status()
        for answer in every_list(shop, placement="new-row", filter=f"price < {lowest + 5}"):
            assert [lowest <= price(item_id) < lowest + 5 for item_id in ids(answer)] == [True] * 3
    shop.http.put("/placements/new-row", json={"source": "trending"}).raise_for_status()
    assert get(shop, "/users/a-1/recommendations", placement="new-row")["source"] == "trending"
    shop.http.delete("/placements/new-row").raise_for_status()
    assert shop.http.get("/trending?placement=new-row").status_code == 422


@pytest.mark.parametrize(
    ("options", "field", "position"),
    [
        ({"filter": "price < 3 and colour == 1"}, "filter", 14),
        ({"filter": "price < < 3"}, "filter", 8),
        ({"boosts": [{"filter": "brand == 1", "factor": 2}]}, "boosts.0.filter", 0),
        ({"max_per": {"colour": 1}}, "max_per", None),
    ],
)
def test_a_wrong_rule_is_refused_with_its_place(shop, options, field, position):
    for path, body, prefix in (
        ("/trending", options, ""),
        ("/recommendations/batch", options | {"user_ids": ["a-1"]}, ""),
        ("/recommendations/page", {"rows": [{}, options]}, "rows.1."),
    ):
        response = shop.http.post(path, json=body)
        (problem,) = response.json()["detail"]
        assert response.status_code == 422
        assert (problem["field"], problem.get("position")) == (prefix + field, position)


def test_a_price_counts_at_once_and_leaves_the_lists_that_do_not_read_it_cached(shop):
    def stays_cached():
        """Live counts may still be moving after other tests, which also renews a list."""
        get(shop, OWN, filter='brand == "brand-1"')
        before = hits(shop)
        patch(shop, [{"item_id": "a7", "attributes": {"price": 100 + before}}])
        get(shop, OWN, filter='brand == "brand-1"')
        return hits(shop) == before + 1

    assert "a7" in ids(get(shop, OWN, filter="price == 7"))
    assert wait_until(stays_cached)
    assert ids(get(shop, OWN, filter="price == 7")) == ["b7"]


def test_a_changed_title_reaches_a_cached_list(site):
    for title in ("Old", "New"):
        patch(site, [{"item_id": "a7", "title": title, "categories": ["only"]}])
        assert get(site, OWN, category="only", titles=True)["items"][0]["title"] == title


def test_a_new_visitor_starts_from_chosen_categories(site):
    patch(site, [{"item_id": item_id, "categories": ["bees"]} for item_id in ITEMS["b"]])
    assert share_of("b", ids(post(site, "/recommendations", interests=["bees"]))) == 1


def test_a_page_has_no_item_twice_and_chooses_what_was_liked(site):
    patch(site, [{"item_id": "b2", "title": "Bee"}])
    act(site, "purchase", ["a1"])
    act(site, "like", ["b2"])
    rows = [
        {"name": "for you", "k": 6},
        {"source": "similar", "k": 6, "titles": True},
        {"source": "similar", "k": 6},
        {"item_id": "a9", "k": 6},
        {"source": "trending", "k": 6},
        {"with_event": ["purchase"]},
    ]
    page = post(site, "/recommendations/page", user_id=site.user, rows=rows, exclude=["a5"])
    made = shapes.PageItems(**page).rows
    assert [(row.source, row.item_id, row.event) for row in made[:5]] == [
        ("personal", None, None),
        ("similar", "b2", "like"),
        ("similar", "a1", "purchase"),
        ("similar", "a9", None),
        ("trending", None, None),
    ]
    assert (made[0].name, made[1].title, ids(page["rows"][5])) == ("for you", "Bee", ["a1"])
    assert share_of("b", ids(page["rows"][1])) == 1
    shown = [item_id for row in page["rows"] for item_id in ids(row)]
    assert len(set(shown) - {"a5"}) == len(shown) == 31
    assert len({row.list_id for row in made}) == 6
    (row,) = post(site, "/recommendations/page", rows=[{"source": "similar"}])["rows"]
    assert (row["source"], row["item_id"]) == ("trending", None)


def test_each_tracked_list_has_its_own_id_and_rotation_leaves_out_what_was_ignored(site):
    act(site, "like", ITEMS["a"][:3])
    assert get(site, OWN, k=8, track=False)["list_id"] is None
    first, again = get(site, OWN, k=4), get(site, OWN, k=4)
    assert first["list_id"] != again["list_id"]
    assert not set(ids(first)) & set(ids(get(site, OWN, k=20, rotate=1)))


def test_the_command_line_takes_the_apis_options_and_writes_titles_and_reasons(shop):
    act(shop, "purchase", ["a1"])
    patch(shop, [{"item_id": "a1", "title": "=Mug"}])
    saved = {"k": 3, "filter": "price < 20", "explain": True}
    shop.http.put("/placements/new-mail", json=saved).raise_for_status()
    flags = ["--placement=new-mail", "--without-event=purchase", '--max-per={"brand": 1}']
    written = siren("recommend", "--user", shop.user, *flags, "--track", **shop.settings).stdout
    rows = list(csv.DictReader(io.StringIO(written)))
    options = {"placement": "new-mail", "without_event": ["purchase"], "max_per": {"brand": 1}}
    assert wait_until(lambda: [row["item_id"] for row in rows] == ids(post(shop, OWN, **options)))
    assert {(row["title"], row["reason"]) for row in rows} == {("", "Because you bought =Mug")}
    assert len({row["list_id"] for row in rows} - {""}) == 1
    shop.http.delete("/placements/new-mail").raise_for_status()
    refused = siren("recommend", "--all", "--filter=colour == 1", check=False, **shop.settings)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "--filter: " in refused.stderr
