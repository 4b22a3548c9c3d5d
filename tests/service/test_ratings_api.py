import asyncio
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from siren_client import ApiError, AsyncClient
from siren_service import limits
from siren_service.api.ratings import RatingsPage


def stored(site):
    page = RatingsPage(**site.two.ratings(site.user, limit=limits.PAGE))
    return {each.item_id: (each.rating, each.timestamp) for each in page.ratings}


def test_a_pair_twice_in_one_batch_is_one_row_and_an_integer_means_its_digits(site):
    rows = [{"user_id": site.user, "item_id": item, "rating": r} for item, r in ((7, 5), ("7", 2))]
    assert site.one.rate_many(rows) == 2
    assert {item: rating for item, (rating, _) in stored(site).items()} == {"7": 2}


@pytest.mark.parametrize(
    "spelling",
    ["2020-01-02T03:04:05", "2020-01-02T05:04:05+02:00", 1577934245, 1577934245000, "1577934245"],
)
def test_spellings_of_one_time_agree(site, spelling):
    site.one.rate_many(
        [{"user_id": site.user, "item_id": "a1", "rating": 4, "timestamp": spelling}]
    )
    assert stored(site) == {"a1": (4, datetime(2020, 1, 2, 3, 4, 5, tzinfo=UTC))}


def test_a_small_lead_is_clamped_so_that_a_later_rating_wins(site):
    site.one.rate(site.user, "a1", 5, datetime.now(UTC) + timedelta(minutes=4))
    assert stored(site)["a1"][1] <= datetime.now(UTC)
    site.one.rate(site.user, "a1", 1)
    site.one.rate(site.user, "a1", 3, datetime(2020, 1, 1))
    assert stored(site)["a1"][0] == 1


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("rating", 6),
        ("rating", "five"),
        ("rating", True),
        ("rating", None),
        ("rating", float("nan")),
        ("rating", 10**400),
        ("item_id", ""),
        ("item_id", 1.5),
        ("item_id", "a\0b"),
        ("item_id", "\ud800"),
        ("user_id", "x" * (limits.ID_LENGTH + 1)),
        ("timestamp", "yesterday"),
        ("timestamp", "2999-01-01"),
        ("timestamp", "0001-01-01T00:00:00+14:00"),
        ("timestmap", 1),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_one_bad_field_is_named_and_nothing_of_the_batch_is_stored(site, field, value):
    good = {"user_id": site.user, "item_id": "a1", "rating": 5}
    with pytest.raises(ApiError) as raised:
        site.one.rate_many([good, good | {field: value}])
    assert (raised.value.status, raised.value.detail[0][0]) == (422, f"1.{field}")
    assert stored(site) == {}


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("k=0", "k"),
        ("k=1001", "k"),
        ("k=x", "k"),
        ("diversity=nan", "diversity"),
        ("exclude=", "exclude.0"),
    ],
)
def test_a_bad_option_is_named(site, query, field):
    response = site.http.get(f"/users/7/recommendations?{query}")
    assert (response.status_code, response.json()["detail"][0]["field"]) == (422, field)


@pytest.mark.parametrize("sent", ["%FF", "%00", "x" * 300])
def test_an_id_in_a_path_that_is_not_text_is_refused(site, sent):
    response = site.http.get(f"/users/{sent}/recommendations")
    assert (response.status_code, response.json()["detail"][0]["field"]) == (422, "user_id")


def test_the_longest_ids_and_the_largest_batch_are_stored(site):
    longest = "".join(chr(0x1F300 + 3 * n) for n in range(limits.ID_LENGTH))
    rows = [{"user_id": site.user, "item_id": "a1", "rating": 1}] * (limits.BATCH - 1)
    assert site.one.rate_many([*rows, {**rows[0], "item_id": longest}]) == limits.BATCH
    assert set(stored(site)) == {"a1", longest}


def test_a_refusal_spares_the_requests_that_share_its_commit(site):
    async def post_together():
        async with AsyncClient(site.workers[0].url) as client:
            posts = (client.rate(site.user, f"a{n}", n % 7) for n in range(21))
            return await asyncio.gather(*posts, return_exceptions=True)

    results = asyncio.run(post_together())
    assert [result == 1 for result in results] == [1 <= n % 7 <= 5 for n in range(21)]
    assert set(stored(site)) == {f"a{n}" for n in range(21) if 1 <= n % 7 <= 5}


def test_pages_of_ratings_and_of_items_cover_everything_once(site):
    for read, name in (
        (lambda **p: site.two.ratings("a-1", **p), "ratings"),
        (site.two.list_items, "items"),
    ):
        whole, paged, after = read(limit=1000)[name], [], ""
        while after is not None:
            page = read(after=after, limit=7)
            paged, after = paged + page[name], page["next"]
        assert paged == whole
        assert len(whole) > 14


def test_the_overview_adds_up(site):
    site.one.rate(site.user, "a1", 3)
    overview = site.http.get("/overview").json()
    assert overview["scale"] == {"low": 1, "high": 5, "like_above": 3.5}
    assert [rating for rating, _ in overview["distribution"]] == [1, 3, 5]
    assert sum(count for _, count in overview["ratings_by_day"]) == overview["ratings"]
    assert overview["model"]["version"] == site.version


@pytest.mark.parametrize(
    ("module", "absent"),
    [("siren_client", "numpy"), ("siren_service.cli", "numpy"), ("siren_service.api.app", "torch")],
)
def test_imports_stay_light(module, absent):
    code = f"import sys, {module}; sys.exit({absent!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "path", ["/trending", "/users/a-1/recommendations", "/items/a1/similar", "/users/a-1/similar"]
)
def test_an_unknown_option_is_refused_and_a_cache_buster_is_not(site, path):
    for name in ("exclude[]", "categories", "K", "limit", "offset", "country"):
        answer = site.one.http.get(path, params={name: 1})
        assert (answer.status_code, answer.json()["detail"][0]["field"]) == (422, name)
    assert site.one.http.get(path, params={"_": 1}).is_success


def test_a_post_refuses_options_in_its_query(site):
    answer = site.one.http.post("/trending?exclude=a1", json={"k": 2})
    assert (answer.status_code, answer.json()["detail"][0]["field"]) == (422, "exclude")
