import uuid
from types import SimpleNamespace

import pytest

from support.camps import ALL_ITEMS, SMALL
from support.service import Api, trained_camps


@pytest.fixture
def small_models(monkeypatch):
    monkeypatch.setenv("SIREN_OPTIONS", SMALL)


def running_site(**settings):
    """Two workers on one store with a model of the two camps."""
    settings |= {"scale": "1:5", "keep_models": 99}
    version = trained_camps(**settings)
    with Api(**settings) as first, Api(**settings) as second:
        yield SimpleNamespace(
            settings=settings,
            version=version,
            workers=(first, second),
            one=first.client,
            two=second.client,
            http=first.http,
        )


# Two fixtures, because pytest would start a parametrised one afresh at each change of store.
@pytest.fixture(scope="session")
def sqlite_site(tmp_path_factory):
    yield from running_site(home=tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="session")
def postgres_site(tmp_path_factory, postgres, redis):
    urls = {"database_url": postgres.new_database(), "redis_url": redis.url}
    yield from running_site(home=tmp_path_factory.mktemp("site"), **urls)


@pytest.fixture(params=["sqlite", "postgres"])
def site(request):
    """A shared site, with a new `user` id. What a test adds is taken away afterwards."""
    shared_site = request.getfixturevalue(f"{request.param}_site")
    shared_site.user = f"new-{uuid.uuid4().hex}"
    yield shared_site
    for user in shared_site.http.get("/users", params={"search": "new-"}).json()["users"]:
        shared_site.one.erase_user(user["user_id"])
    listed = {item["item_id"] for item in shared_site.one.list_items(limit=10_000)["items"]}
    if added := listed - ALL_ITEMS:
        shared_site.one.delete_items(added)
    shared_site.one.put_items({"item_id": item_id, "available": True} for item_id in ALL_ITEMS)
