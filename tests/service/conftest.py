import uuid
from types import SimpleNamespace

import pytest

from support.camps import ALL_ITEMS
from support.service import Api, trained_camps


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def shared_site(request, tmp_path_factory):
    """Two workers on one store with a model of the two camps. Postgres comes with Redis."""
    settings = {"home": tmp_path_factory.mktemp("site"), "scale": "1:5", "keep_models": 99}
    if request.param == "postgres":
        settings["database_url"] = request.getfixturevalue("postgres").new_database()
        settings["redis_url"] = request.getfixturevalue("redis").url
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


@pytest.fixture
def site(shared_site):
    """The shared site, with a new `user` id. What a test adds is taken away afterwards."""
    shared_site.user = f"new-{uuid.uuid4().hex}"
    yield shared_site
    for user in shared_site.http.get("/users", params={"search": "new-"}).json()["users"]:
        shared_site.one.erase_user(user["user_id"])
    listed = {item["item_id"] for item in shared_site.one.list_items(limit=10_000)["items"]}
    if added := listed - ALL_ITEMS:
        shared_site.one.delete_items(added)
    shared_site.one.put_items({"item_id": item_id, "available": True} for item_id in ALL_ITEMS)
