"""Results and experiments through two real workers."""

import csv
import io
import json
import random
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from support import visitors
from support.camps import ITEMS
from support.servers import wait_until
from support.service import Api, environment, ids, retrain, siren, trained_camps

ARMS = [{"name": "trending", "source": "trending"}, {"name": "model"}]
USERS = [f"a-{n}" for n in range(20)]
on_sqlite = pytest.mark.parametrize("shop", ["sqlite"], indirect=True, scope="module")


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def shop(request, tmp_path_factory):
    settings = {"home": tmp_path_factory.mktemp("shop"), "scale": "1:5", "access_log": False}
    if request.param == "postgres":
        settings["database_url"] = request.getfixturevalue("postgres").new_database()
    version = trained_camps(**settings)
    keys = {"api_key": "reader", "admin_key": "admin"}
    with Api(**settings, **keys) as first, Api(**settings, **keys) as second:
        workers = (first.http, second.http)
        yield SimpleNamespace(settings=settings, version=version, http=first.http, workers=workers)


@pytest.fixture
def name(shop):
    """Of a new placement, and free for an experiment, which is deleted afterwards."""
    name = f"p{uuid.uuid4().hex[:8]}"
    shop.http.put(f"/placements/{name}", json={"k": 5}).raise_for_status()
    yield name
    shop.http.delete(f"/experiments/{name}")


def listed(http, user, **options):
    return http.post(f"/users/{user}/recommendations", json=options).raise_for_status().json()


def results(shop, placement):
    return shop.http.get("/results", params={"placement": placement}).raise_for_status().json()


def start(shop, name, **plan):
    """Returns once both workers follow it."""
    plan = {"goal": "click", "placement": name, "arms": ARMS} | plan
    standing = shop.http.put(f"/experiments/{name}", json=plan).raise_for_status().json()
    assert shop.workers[1].put(f"/experiments/{name}", json=plan).json() == standing
    return standing


def test_visitors_are_counted_exactly_and_the_model_beats_trending(shop, name):
    draw = random.Random(0)
    camps = {f"visitor-{n}": "ab"[n % 2] for n in range(600)}
    likes = [
        {"user_id": user, "item_id": item_id, "rating": 5}
        for user, camp in camps.items()
        for item_id in draw.sample(ITEMS[camp][:20], 20)
    ]
    for batch in (likes[:6_000], likes[6_000:]):
        shop.http.post("/ratings", json=batch).raise_for_status()
    assert start(shop, name, metric="events")["verdict"] == "too_early"
    wants = {user: set(ITEMS[camp][20:]) for user, camp in camps.items()}
    expected = visitors.expected(visitors.simulate(shop.workers, wants, name, visits=1))
    with suppress(AssertionError, TimeoutError):  # the assertion below says what differs
        wait_until(lambda: visitors.reported(shop.http, name, name) == expected)
    assert visitors.reported(shop.workers[1], name, name) == expected

    standing = shop.http.get(f"/experiments/{name}").json()
    assert (standing["winner"], standing["status"]) == ("model", "running")
    assert standing["arms"][1]["lift"]["low"] > 0
    assert json.loads(siren("results", "--experiment", name, "--json", **shop.settings).stdout) == (
        standing
    )
    table = siren("results", "--by", "placement", "--placement", name, **shop.settings).stdout
    assert table.splitlines()[2].split()[:2] == [name, str(expected["lists"])]
    gauge = f'siren_today_lists_by_placement{{placement="{name}"}}'
    assert gauge in shop.http.get("/metrics").text

    adopted = shop.http.post(f"/experiments/{name}/adopt").json()
    assert (adopted["status"], adopted["adopted"]) == ("adopted", "model")
    assert listed(shop.http, "a-1", placement=name).get("arm") is None


def test_every_list_has_its_own_id_and_trials_never_count(shop, name):
    options = {"placement": name}
    start(shop, name)
    assert listed(shop.http, "a-2", track=False, **options)["list_id"] is None

    def post(path, **body):
        return shop.http.post(path, json=body).raise_for_status().json()

    answers = [listed(http, "a-1", **options) for http in shop.workers * 2]
    answers += [post(path, **options) for path in ("/trending", "/items/a1/similar")]
    answers += post("/recommendations/batch", user_ids=["a-1", "a-3"], **options)["lists"]
    answers += post("/recommendations/page", user_id="a-1", rows=[options] * 2)["rows"]
    assert len({answer["list_id"] for answer in answers}) == 10
    named = {"list_id": answers[4]["list_id"], "item_id": ids(answers[4])[1]}
    post("/ratings", user_id="rater", rating=4, **named)
    wait_until(lambda: results(shop, name)["total"]["events"] == {"rating": 1})
    found = results(shop, name)
    assert (found["total"]["lists"], found["total"]["items_shown"]) == (10, 50)
    assert found["by_position"][1]["events"] == {"rating": 1}
    assert [row["model"] for row in found["by_model"]] == [shop.version]
    assert sum(arm["users"] for arm in shop.http.get(f"/experiments/{name}").json()["arms"]) == 2


def test_erasing_and_merging_reach_someone_who_was_only_shown_lists(shop, name):
    def users():
        return sum(arm["users"] for arm in shop.http.get(f"/experiments/{name}").json()["arms"])

    start(shop, name)
    listed(shop.workers[1], "passer-by", placement=name)
    item_id = ids(listed(shop.workers[1], "guest", placement=name))[0]
    shop.http.post("/users/member/merge", json={"from": "guest"}).raise_for_status()
    event = {"user_id": "member", "item_id": item_id, "event": "cart", "event_id": "1"}
    for _ in range(2):
        shop.http.post("/events", json=event).raise_for_status()
    shop.http.post("/events", json=event | {"event": "share", "event_id": "2"}).raise_for_status()
    wait_until(lambda: "share" in results(shop, name)["total"]["events"])
    assert (results(shop, name)["total"]["events"], users()) == ({"cart": 1, "share": 1}, 2)
    shop.http.delete("/users/passer-by").raise_for_status()
    assert users() == 1


def test_rotation_leaves_out_what_was_shown_and_ignored(shop):
    first = ids(listed(shop.http, "b-1", k=4))
    for item_id, kind in zip(first, ("cart", "skip"), strict=False):
        shop.http.post("/events", json={"user_id": "b-1", "item_id": item_id, "event": kind})
    rest = ids(listed(shop.http, "b-1", k=100, rotate=7, track=False))
    assert set(first) & set(rest) == {first[0]}
    assert set(first) <= set(ids(listed(shop.http, "b-1", k=100, track=False)))


def test_a_nightly_mail_does_not_repeat_itself(shop):
    def mail():
        text = siren("recommend", "--user=b-2", "--k=5", "--rotate=7", **shop.settings).stdout
        return {row["item_id"] for row in csv.DictReader(io.StringIO(text))}

    assert len(mail() | mail()) == 10


@on_sqlite
def test_an_arm_can_use_another_placement_which_adopting_copies(shop, name):
    shop.http.put(f"/placements/{name}-b", json={"k": 3}).raise_for_status()
    start(shop, name, arms=[{"name": "a"}, {"name": "b", "placement": f"{name}-b"}])
    answers = [listed(shop.http, user, placement=name) for user in USERS]
    assert {(each["arm"], len(each["items"])) for each in answers} == {("a", 5), ("b", 3)}
    assert shop.http.delete(f"/placements/{name}-b").status_code == 409
    assert shop.http.post(f"/experiments/{name}/adopt").status_code == 409  # no winner
    assert shop.http.post(f"/experiments/{name}/stop").json()["status"] == "stopped"
    assert {len(ids(listed(shop.http, user, placement=name))) for user in USERS} == {5}
    shop.http.post(f"/experiments/{name}/adopt", json={"arm": "b"}).raise_for_status()
    assert {len(ids(listed(shop.workers[1], user, placement=name))) for user in USERS} == {3}


@on_sqlite
def test_an_adopted_source_with_no_placement_lasts_until_the_experiment_is_deleted(shop, name):
    start(shop, name, placement=None)
    shop.http.post(f"/experiments/{name}/adopt", json={"arm": "trending"}).raise_for_status()
    answers = [listed(shop.http, user) for user in USERS]
    assert {(each["source"], each.get("arm")) for each in answers} == {("trending", None)}
    assert shop.http.delete(f"/experiments/{name}").status_code == 204
    assert listed(shop.http, "a-1")["source"] == "personal"


@on_sqlite
@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"goal": "clik"}, "goal"),
        ({"goal": "rating", "metric": "value"}, "metric"),
        ({"placement": "missing"}, "placement"),
        ({"arms": [{"name": "a"}]}, "arms"),
        ({"arms": [{"name": "a"}, {"name": "a"}]}, "body"),
        ({"arms": [{"name": "a", "share": 0.6}, {"name": "b", "share": 0.6}]}, "body"),
        ({"arms": [{"name": "a"}, {"name": "b", "placement": "missing"}]}, "arms.1.placement"),
        ({"arms": [{"name": "a"}, {"name": "b", "options": ["live.epoch=3"]}]}, "arms.1.options"),
    ],
)
def test_a_bad_plan_is_refused_by_its_field(shop, change, field):
    answer = shop.http.put("/experiments/bad", json={"goal": "click", "arms": ARMS} | change)
    assert (answer.status_code, answer.json()["detail"][0]["field"]) == (422, field)
    assert shop.http.get("/experiments/bad").status_code == 404


@on_sqlite
def test_conflicts_bad_days_and_keys(shop, name):
    start(shop, name)
    plan = {"goal": "cart", "arms": ARMS}
    assert shop.http.put(f"/experiments/{name}", json=plan).status_code == 409
    assert (
        name in shop.http.put("/experiments/overlapping", json=plan).json()["detail"][0]["message"]
    )
    for query in ("from=2027-01-02&to=2027-01-01", "from=2020-01-01", "to=yesterday"):
        assert shop.http.get(f"/results?{query}").status_code == 422
    assert shop.http.get("/results?to=0001-01-01").status_code == 200
    assert shop.http.post("/lists/nonsense/not-shown").status_code == 422
    with httpx.Client(base_url=shop.http.base_url, trust_env=False) as reader:
        reader.headers["Authorization"] = "Bearer reader"
        assert reader.get("/experiments").json()["experiments"][0]["name"] == name
        for method, path in (("PUT", ""), ("DELETE", ""), ("POST", "/stop"), ("POST", "/adopt")):
            answer = reader.request(method, f"/experiments/{name}{path}", json=plan)
            assert answer.status_code == 403


@on_sqlite
def test_the_demos_traffic_is_labelled_and_stores_no_feedback(shop):
    users = shop.http.get("/users?search=simulated").json()["users"]
    script = Path(__file__).parents[2] / "scripts" / "demo_traffic.py"
    subprocess.run([sys.executable, script], env=environment(**shop.settings), check=True)
    wait_until(lambda: results(shop, "e-mail")["total"]["value"])
    found = results(shop, "home")
    assert found["simulated"]
    assert sum(bool(day["lists"]) for day in found["by_day"]) >= 14
    assert shop.http.get("/experiments/simulated-model-or-trending").json()["simulated"]
    assert shop.http.get("/users?search=simulated").json()["users"] == users == []


def test_an_arms_own_model_is_trained_served_and_adopted(tmp_path):
    settings = {"home": tmp_path, "scale": "1:5"}
    trained_camps(**settings)
    plan = {"goal": "click", "arms": [{"name": "a"}, {"name": "b", "options": ["seed=1"]}]}
    with Api(**settings) as api:
        assert api.http.put("/experiments/seed", json=plan).json()["status"] == "preparing"
        assert listed(api.http, "a-1").get("arm") is None
        retrain(**settings)
        standing = api.http.get("/experiments/seed").json()
        assert standing["status"] == "running"
        wait_until(lambda: listed(api.http, "a-1").get("arm"))
        own = standing["arms"][1]["model"]
        answers = [listed(api.http, user) for user in USERS]
        served = {(each["arm"], each["model_version"] == own) for each in answers}
        assert served == {("a", False), ("b", True)}
        api.http.post("/experiments/seed/adopt", json={"arm": "b"}).raise_for_status()
        api.wait_for_model(own)
