"""What commit 4a2f916 stored opens whole, and gives the answers that it gave then."""

import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import siren_model
from support.servers import require
from support.service import Api, ids, retrain

FIXTURE = Path(__file__).with_name("released")
ANSWERS = json.loads((FIXTURE / "answers.json").read_text())


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(FIXTURE / "files.zip", folder)
    return folder


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def site(request, files):
    settings = {"home": files / request.param}
    if request.param == "postgres":
        url = settings["database_url"] = request.getfixturevalue("postgres").new_database()
        restore = [require("psql"), "--set=ON_ERROR_STOP=1", "--file", files / "postgres/dump.sql"]
        subprocess.run([*restore, url], check=True, stdout=subprocess.DEVNULL)
    with Api(**settings) as api:
        yield SimpleNamespace(api=api, settings=settings, **ANSWERS[request.param])


def part(found, recorded):
    """Without the fields that were added since."""
    return {name: found[name] for name in recorded}


def lists(site, recipe):
    site.api.wait_for_model(site.versions[recipe])
    return {user: ids(site.api.client.recommend(user, k=10)) for user in getattr(site, recipe)}


def test_the_store_opens_whole(site):
    client, http = site.api.client, site.api.http
    assert part(http.get("/overview").json(), site.overview) == site.overview
    for user, recorded in site.ratings.items():
        assert [part(each, recorded[0]) for each in client.ratings(user)["ratings"]] == recorded
    assert [part(client.get_item(item["item_id"]), item) for item in site.items] == site.items
    runs = {run["version"]: run["has_bundle"] for run in http.get("/models").json()["runs"]}
    assert all(runs[version] for version in site.versions.values())


def test_the_active_bundle_gives_the_same_lists(site):
    assert lists(site, "live") == site.live
    similar = {item: ids(site.api.client.similar_items(item, k=5)) for item in site.similar}
    assert similar == site.similar


def test_a_rollback_to_the_earlier_bundle_gives_its_lists(site):
    assert site.api.http.post("/models/rollback").json()["active"] == site.versions["paper"]
    try:
        assert lists(site, "paper") == site.paper
    finally:
        site.api.http.post(f"/models/{site.versions['live']}/activate")


def test_the_store_takes_a_rating_and_a_retrain_replaces_the_bundle(site):
    client = site.api.client
    top = site.live["new"][0]
    client.rate("new", top, 5)
    assert top not in ids(client.recommend("new"))
    run = retrain(**site.settings)
    assert run.outcome == "published", run.reason
    site.api.wait_for_model(run.version)
    assert client.recommend("new")["source"] == "personal"
    site.api.http.post("/models/rollback")
    client.delete_rating("new", top)
    site.api.wait_for_model(site.versions["live"])


@pytest.mark.parametrize("recipe", ["live", "paper"])
def test_a_saved_model_gives_the_same_lists(files, recipe):
    model, recorded = siren_model.load(files / f"notebook-{recipe}"), ANSWERS[recipe]
    for user, items in recorded["users"].items():
        assert [item for item, _ in model.recommend(user, 10)] == items
    for asked, items in recorded["similar"].items():
        assert [item for item, _ in model.similar_items(asked, 5)] == items
