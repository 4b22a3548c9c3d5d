"""The catalogue's routes, on two workers."""

import json

import pytest

from siren_client import ApiError
from support.service import ids

COAT = {
    "item_id": "new-1",
    "title": "100% Wool",
    "categories": ["é"],
    "available": True,
    "description": "Warm",
    "attributes": {"price": 9.5, "brand": "Acme", "regions": ["DE"], "since": "2024-05-01"},
}


def refusal(call, *args, **options):
    with pytest.raises(ApiError) as raised:
        call(*args, **options)
    return raised.value.status, raised.value.detail[0][0]


def test_items_are_put_read_searched_and_deleted(site):
    sheep = COAT | {"item_id": "new-2", "title": "Woolly Sheep", "attributes": {}}
    site.one.put_items([sheep, COAT])
    assert site.two.get_items(["new-2", "new-1", "new-3"]) == [COAT, sheep]
    first = site.two.list_items(search="wool", limit=1)
    assert first["items"] == [COAT]
    last = site.two.list_items(search="wool", limit=1, after=first["next"])
    assert last == {"items": [sheep], "next": None}
    assert site.http.delete("/items/new-1").status_code == 204
    assert site.one.delete_items(["new-1", "new-2"]) == 1
    assert refusal(site.two.get_item, "new-2") == (404, None)
    site.one.rate(site.user, "new-rated", 5)
    assert site.two.get_item("new-rated")["available"]


def test_pages_hold_every_item_once(site):
    site.one.put_items({"item_id": f"new-{n:03}"} for n in range(600))
    first = site.two.list_items(after="new-", limit=550)
    rest = site.two.list_items(after=first["next"], limit=50)
    assert ids(first) + ids(rest) == [f"new-{n:03}" for n in range(600)]


def test_an_item_that_was_read_can_be_put_back(site):
    assert site.http.put("/items/new-1", json=COAT).json() == COAT
    assert site.http.put("/items/new-2", json=COAT).status_code == 422


def test_a_patch_changes_only_what_it_names_and_a_put_leaves_a_hidden_item_hidden(site):
    site.one.put_items([COAT])
    patched = site.one.patch_item("new-1", available=False, attributes={"price": 7, "since": None})
    attributes = {"price": 7, "brand": "Acme", "regions": ["DE"]}
    assert patched == COAT | {"available": False, "attributes": attributes}
    assert site.two.put_item("new-1", title="Cape")["available"] is False
    site.two.put_items([{"item_id": "new-1"}])
    assert "new-1" not in ids(site.one.trending(k=1000))


def test_a_batch_with_an_unknown_item_or_a_wrong_type_stores_nothing(site):
    site.one.put_items([COAT])
    good = [{"item_id": "new-1", "title": f"Cape {n}"} for n in range(300)]
    mistyped = {"item_id": "a1", "attributes": {"price": "9.5"}}
    assert refusal(site.one.patch_items, [*good, {"item_id": "new-2"}]) == (404, None)
    assert refusal(site.one.patch_items, [*good, mistyped]) == (422, "attributes.price")
    assert site.two.get_items(["new-1", "new-2"]) == [COAT]


def test_attributes_past_the_limits_are_refused_by_name(site):
    values = [{"a": 1}, [[1]], [True], [None], 2**64, float("nan"), "x" * 1001, "\0", "\ud800"]
    cases = [{"x": value} for value in (*values, ["x"] * 501)]
    cases += [{name: 1} for name in ("", "title", "(text)", "a`b", "x" * 65, "\ud800")]
    cases += [{"x": ["x" * 1000] * 20}, {f"x{n}": 1 for n in range(101)}]
    for attributes in cases:
        answer = site.http.put("/items/new-1", content=json.dumps({"attributes": attributes}))
        assert answer.status_code == 422, attributes
        assert answer.json()["detail"][0]["field"].startswith("attributes")


def test_a_new_price_counts_in_the_very_next_list_of_every_worker(site):
    site.one.patch_items({"item_id": f"a{n}", "attributes": {"price": 50}} for n in range(3))
    for price, expected in ((5, ["a1"]), (50, []), (6, ["a1"])):
        site.one.patch_item("a1", attributes={"price": price})
        for worker in (site.two, site.one):
            assert ids(worker.trending(filter="price < 20")) == expected


def test_attributes_are_listed_with_their_values(site):
    other = {"price": 20, "brand": "Zed", "regions": ["FR", "DE"], "since": "2020-01-01"}
    site.one.put_items([COAT, {"item_id": "new-2", "attributes": other}])
    listed = {each["name"]: each for each in site.two.attributes(limit=1)}
    assert next(iter(listed)) == "categories"
    assert listed["categories"]["values"] == [{"value": "é", "items": 1}]
    regions, price, since = listed["regions"], listed["price"], listed["since"]
    assert (regions["distinct"], regions["values"]) == (2, [{"value": "DE", "items": 2}])
    assert (price["type"], price["items"], price["min"], price["max"]) == ("number", 2, 9.5, 20)
    assert (since["type"], since["min"][:10]) == ("date", "2020-01-01")
    assert refusal(site.two.attributes, ["colour"]) == (422, "name")


def test_every_category_can_be_listed(site):
    names = [[f"c{n}-{m}" for m in range(100)] for n in range(25)]
    site.one.put_items({"item_id": f"new-{n}", "categories": c} for n, c in enumerate(names))
    [categories] = site.two.attributes(["categories"], limit=100_000)
    assert len({each["value"] for each in categories["values"]}) == 2_500
