"""Real processes under load, while something that they depend on goes wrong."""

import asyncio
import json
import random
import re
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest
import redis as redis_client

from siren_model.ranking.rank import rank_in_steps
from siren_service.api.app import create_app
from siren_service.serving import ranker
from siren_service.settings import load_settings
from support.load import Load
from support.servers import Postgres, Redis, require, wait_until
from support.service import SIREN, Api, environment, ids, retrain, siren, trained_camps

pytestmark = pytest.mark.usefixtures("small_models")


def health(api):
    return api.http.get("/health/ready").json()


@pytest.fixture
def own_postgres(monkeypatch):
    with Postgres() as server:
        monkeypatch.setenv("SIREN_DATABASE_URL", server.url())
        yield server


def test_killing_the_api_during_writes_loses_no_acknowledged_rating(store):
    trained_camps()
    with Api() as api:
        with Load(api, writers=4) as load:
            api.kill()
            api.start()
            load.wait_for_more()
        load.assert_nothing_lost()
    assert {status for _, status in load.statuses} == {0, 200}


@pytest.mark.parametrize("fault", ["killed", "hung"])
def test_without_postgres_writes_get_503_and_lists_are_degraded(own_postgres, fault):
    def check_degraded():
        refused = api.http.post("/ratings", json={"user_id": "x", "item_id": "a1", "rating": 5})
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        answer = api.client.recommend("a-1", k=100, exclude=["a2"])
        assert (answer["degraded"], answer["source"]) == (True, "trending")
        assert {"a1", "a2", "a3"} & set(ids(answer)) == {"a3"}
        assert ids(api.client.recommend("a-1", category=["rare"])) == ["a3"]
        assert ids(api.client.recommend("a-1", placement="cheap", titles=True)) == ["a3"]
        assert ids(api.client.similar_items("a4", filter="price > 1")) == ["a3"]
        assert ids(api.client.recommend("a-1", with_event=["purchase"], rotate=1)) == []
        assert wait_until(lambda: health(api)["status"] == "degraded")
        assert "siren_database_up 0" in api.http.get("/metrics").text

    trained_camps()
    with Api() as api:
        api.client.put_item("a1", available=False)
        api.client.put_item("a3", categories=["rare"], attributes={"price": 5})
        api.http.put("/placements/cheap", json={"filter": "price < 9"}).raise_for_status()
        with Load(api) as load:
            if fault == "hung":
                with own_postgres.frozen():
                    check_degraded()
            else:
                own_postgres.kill()
                check_degraded()
                (own_postgres.folder / "postmaster.pid").unlink()
                own_postgres.start()
            load.wait_for_more()
        assert api.client.recommend("a-1")["source"] == "personal"
        load.assert_nothing_lost()
    assert set(load.failures()) == {("_write", 503)}
    assert load.slowest < 10  # the promise is a refusal, not a hang


def test_redis_hung_emptied_down_or_back_with_old_data_changes_no_list(postgres):
    with Redis() as redis:
        settings = {"database_url": postgres.new_database(), "cache_mb": 0}
        trained_camps(**settings)
        direct = redis_client.Redis.from_url(redis.url)
        with Api(redis_url=redis.url, **settings) as api, Load(api, writers=0) as load:
            old = api.client.recommend("b-1")
            wait_until(lambda: 'lookups_total{result="hit"} 0' not in api.http.get("/metrics").text)
            assert all(0 < direct.ttl(key) <= 600 for key in wait_until(direct.keys))
            direct.save()
            api.client.rate("b-1", ids(old)[0], 1)
            expected = api.client.recommend("b-1", track=False)
            assert ids(old)[0] not in ids(expected)

            def unchanged():
                load.wait_for_more()
                return api.client.recommend("b-1", track=False) == expected

            direct.flushdb()
            assert unchanged()
            with redis.frozen():
                assert unchanged()
            redis.kill()
            assert unchanged()
            assert health(api)["redis"] is False
            redis.start()
            assert direct.keys()
            wait_until(lambda: health(api)["redis"])
            assert unchanged()
    assert not load.failures()


def test_overlapping_batches_and_a_large_import_meet_no_deadlock(store, tmp_path):
    def post_shuffled(seed):
        rows = [{"user_id": f"u{n % 50}", "item_id": f"i{n}", "rating": 4} for n in range(300)]
        posted = 0
        while importing.poll() is None or not posted:
            random.Random(seed + posted).shuffle(rows)
            posted += apis[seed % 2].client.rate_many(rows)
            apis[seed % 2].client.put_items(
                {"item_id": r["item_id"], "title": str(posted)} for r in rows
            )
            time.sleep(0.05)

    trained_camps()
    lines = (f"u{n % 1000},i{n // 1000},{1 + n % 5}" for n in range(90_000))
    (tmp_path / "large.csv").write_text("\n".join(["user_id,item_id,rating", *lines]))
    with Api() as first, Api() as second, Load(first, writers=1) as load:
        apis = (first, second)
        command = [*SIREN, "import", tmp_path / "large.csv"]
        with subprocess.Popen(command) as importing, ThreadPoolExecutor(3) as pool:
            list(pool.map(post_shuffled, range(3)))
        assert importing.returncode == 0
        assert len(second.client.ratings("u999", limit=1000)["ratings"]) == 90
        assert not load.failures()


def test_sigterm_lets_a_request_in_flight_finish():
    body = json.dumps({"user_id": "u", "item_id": "i", "rating": 5}).encode()
    head = f"POST /ratings HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    with Api() as api, socket.create_connection(("127.0.0.1", api.port), timeout=20) as slow:
        slow.sendall(
            f"{head}Content-Type: application/json\r\nExpect: 100-continue\r\n\r\n".encode()
        )
        assert slow.recv(100).startswith(b"HTTP/1.1 100")
        api.process.send_signal(signal.SIGTERM)
        with pytest.raises(httpx.TransportError):
            wait_until(lambda: not api.http.get("/health/live"))
        slow.sendall(body)
        assert slow.recv(100).startswith(b"HTTP/1.1 200")
        assert api.process.wait(20) == 0
    assert "u,i,5" in siren("export").stdout


def test_overload_is_refused_rather_than_queued(postgres):
    url = postgres.new_database()
    rating = {"user_id": "u", "item_id": "i", "rating": 5}
    with Api(database_url=url, max_in_flight=4) as api, ThreadPoolExecutor(12) as pool:
        with psycopg.connect(url) as blocker:
            blocker.execute("LOCK TABLE ratings IN EXCLUSIVE MODE")
            posts = [pool.submit(api.http.post, "/ratings", json=rating) for _ in range(12)]
            wait_until(lambda: sum(post.done() for post in posts) == 8)
            assert api.http.get("/health/ready").is_success
        answers = [post.result() for post in posts]
    assert sorted(answer.status_code for answer in answers) == [200] * 4 + [503] * 8
    assert sum("Retry-After" in answer.headers for answer in answers) == 8


def test_swaps_drop_no_request_and_metrics_add_up_over_workers(
    postgres, redis, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    settings = {"database_url": postgres.new_database(), "redis_url": redis.url, "keep_models": 2}
    versions = {trained_camps(**settings)}
    with Api(workers=2, **settings) as api:
        with Load(api, readers=4, writers=0) as load:
            for _ in range(4):
                versions.add(retrain(force=True, **settings).version)
                wait_until(lambda: load.versions == versions)
        with Load(api, readers=0, writers=4) as writes:
            pass
        stored = f"siren_ratings_stored_total {3.0 * len(writes.acknowledged)}"
        text = wait_until(lambda: stored in (text := api.http.get("/metrics").text) and text)
        # A full disk lets no file be written, and no file's page be mapped.
        (folder,) = tmp_path.glob("siren-metrics-*")
        shutil.rmtree(folder)
        assert not any(str(folder) in m.path for p in api.family() for m in p.memory_maps())
        with Load(api) as afterwards:
            assert api.http.get("/metrics").is_success
        assert not afterwards.failures()
    assert not load.failures()
    found = {name: float(value) for name, value in re.findall(r"^(siren\S+) (\S+)$", text, re.M)}
    route = 'method="GET",route="/users/{user_id}/recommendations",status="200"'
    assert found[f"siren_request_seconds_count{{{route}}}"] == load.statuses.total()
    assert found['siren_lists_total{source="model"}'] == load.statuses.total()
    assert found["siren_ratings_stored_total"] == 3 * len(writes.acknowledged)
    assert found["siren_ratings_since_model"] == 3 * len(writes.acknowledged)
    assert found['siren_last_retrain{outcome="published"}'] == 1
    assert 0 < found["siren_model_age_seconds"] < 600


def test_a_dump_restored_with_a_warm_redis_and_no_bundles_heals_itself(postgres, redis, home):
    url = postgres.new_database()
    settings = {"database_url": url, "redis_url": redis.url}
    old = trained_camps(**settings)
    with Api(**settings) as api:
        api.client.put_item("b1", title="kept")
        before = ids(api.client.recommend("a-1", k=5))
        dump = subprocess.check_output([require("pg_dump"), "--format=custom", url])
        api.client.rate("a-1", before[0], 1)
        api.client.put_item(before[1], available=False)
        assert not set(before[:2]) & set(ids(api.client.recommend("a-1", k=5)))
        with api.frozen():
            postgres.run(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                f"WHERE datname = '{url.rpartition('/')[2]}'"
            )
            restore = [require("pg_restore"), "--clean", "--single-transaction", f"--dbname={url}"]
            subprocess.run(restore, input=dump, check=True)
            shutil.rmtree(home / "models")
        wait_until(lambda: not api.client.recommend("a-1")["degraded"])
        assert ids(api.client.recommend("a-1", k=5)) == before
        with subprocess.Popen([*SIREN, "schedule"], env=environment(**settings)) as scheduler:
            try:
                wait_until(lambda: health(api)["model_version"] != old, seconds=120)
            finally:
                scheduler.terminate()
        assert api.client.recommend("a-1")["source"] == "personal"


def test_readiness_and_its_metric_tell_a_locked_row_from_a_locked_table(postgres):
    def reported():
        metric = re.search(r"^siren_database_up (\S+)", api.http.get("/metrics").text, re.M)[1]
        return health(api)["status"], float(metric)

    url = postgres.new_database()
    trained_camps(database_url=url)
    with Api(database_url=url) as api, psycopg.connect(url) as blocker:
        blocker.execute("SELECT 1 FROM users WHERE id = 'a-1' FOR UPDATE")
        with Load(api) as load:
            rating = {"user_id": "a-1", "item_id": "a1", "rating": 5}
            assert api.http.post("/ratings", json=rating).status_code == 503
        assert (load.failures(), reported()) == ({}, ("ok", 1))
        for mode, lists_are_degraded in (("EXCLUSIVE", False), ("ACCESS EXCLUSIVE", True)):
            blocker.execute(f"LOCK TABLE ratings IN {mode} MODE")
            wait_until(lambda: health(api)["status"] == "degraded")
            assert api.client.recommend("a-1")["degraded"] == lists_are_degraded
            assert reported() == ("degraded", 0)
            blocker.rollback()
            wait_until(lambda: reported() == ("ok", 1))


def test_a_list_that_fails_gets_json_and_fails_no_other(monkeypatch):
    def failing_for_seven(scorer, catalogue, requests, *arguments):
        if any(request.options.k == 7 for request in requests):
            raise MemoryError
        return rank_in_steps(scorer, catalogue, requests, *arguments)

    async def ask():
        app = create_app(load_settings())
        async with app.router.lifespan_context(app) as state:

            async def with_state(scope, receive, send):
                await app(scope | {"state": state}, receive, send)

            transport = httpx.ASGITransport(with_state)
            async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
                paths = [f"/users/a-1/recommendations?k={k}" for k in (6, 7, 8)]
                return await asyncio.gather(*map(http.get, paths))

    trained_camps()
    monkeypatch.setattr(ranker, "rank_in_steps", failing_for_seven)
    six, seven, eight = asyncio.run(ask())
    assert (len(ids(six.json())), len(ids(eight.json())), seven.status_code) == (6, 8, 500)
    assert "X-Request-ID" in seven.json()["detail"][0]["message"]
    assert seven.headers["X-Request-ID"]
