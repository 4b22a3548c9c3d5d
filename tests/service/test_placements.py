import pytest

from siren_client import ApiError, Client
from support.servers import Postgres, wait_until
from support.service import Api, ids

PRICES = [{"item_id": f"a{n}", "attributes": {"price": n}} for n in range(10)]


@pytest.fixture
def shop(site):
    site.one.patch_items(PRICES)
    yield site
    for placement in site.one.list_placements():
        site.one.delete_placement(placement["name"])


def test_a_change_shows_in_the_very_next_list_of_every_worker(shop):
    for most in (2, 4):
        saved = shop.one.put_placement("home", filter=f"price < {most}")
        assert saved["options"] == {"filter": f"price < {most}"}
        assert shop.two.list_placements() == [saved] == [shop.two.get_placement("home")]
        assert set(ids(shop.two.trending(placement="home"))) == {f"a{n}" for n in range(most)}
    for source in ("personal", "trending"):
        shop.one.put_placement("home", source=source)
        assert shop.two.recommend("a-1", placement="home")["source"] == source
    shop.one.delete_placement("home")
    with pytest.raises(ApiError, match="422 placement: there is no placement 'home'"):
        shop.two.trending(placement="home")


def test_a_requests_filter_narrows_the_saved_one(shop):
    shop.one.put_placement("home", filter="price < 2 or price > 8", k=1)
    answer = shop.two.trending(placement="home", filter="price == 1 or price > 3", k=5)
    assert set(ids(answer)) == {"a1", "a9"}


def test_options_that_the_catalogue_cannot_answer_are_not_saved(shop):
    cases = {
        "filter": {"filter": "prize < 2"},
        "boosts.0.filter": {"boosts": [{"filter": 'price == "low"', "factor": 2}]},
        "max_per": {"max_per": {"colour": 1}},
        "pins.0.item_id": {"pins": [{"item_id": "nothing", "position": 1}]},
        "with_event": {"with_event": ["bought"]},
        "placement": {"placement": "other"},
        "track": {"track": False},
        "body": {"exclude": ["x" * 200] * 400},
    }
    for field, options in cases.items():
        with pytest.raises(ApiError, match=f"^422 {field}:"):
            shop.one.put_placement("home", **options)
    with pytest.raises(ApiError, match=r"^422 name:"):
        shop.one.put_placement("home page")
    assert shop.two.list_placements() == []


def test_a_placement_under_test_cannot_be_deleted(shop):
    shop.one.put_placement("home")
    shop.one.start_experiment("t", "click", [{"name": "a"}, {"name": "b"}], placement="home")
    with pytest.raises(ApiError, match=r"409 .*'t'"):
        shop.one.delete_placement("home")
    shop.one.delete_experiment("t")
    assert shop.two.get_placement("home")["options"] == {}


def test_only_the_admin_changes_a_placement_and_it_holds_in_an_outage():
    keys = {"api_key": "the-api-key-of-a-test", "admin_key": "the-admin-key-of-a-test"}
    with (
        Postgres() as postgres,
        Api(database_url=postgres.url(), **keys) as api,
        Client(api.url, keys["api_key"]) as site,
    ):
        site.put_items(PRICES)
        api.client.put_placement("home", filter="price < 2")
        for change in (site.put_placement, site.delete_placement):
            with pytest.raises(ApiError, match="403"):
                change("home")
        assert not site.trending(placement="home")["degraded"]
        postgres.stop()
        wait_until(lambda: site.trending(placement="home")["degraded"])
        assert set(ids(site.recommend("7", placement="home"))) == {"a0", "a1"}
