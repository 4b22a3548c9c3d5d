"""The set-ups that real deployments have, and what goes wrong with them."""

import asyncio
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import asynccontextmanager, closing
from types import SimpleNamespace

import psycopg
import pytest
from sqlalchemy import func, select

from siren_model.errors import InputError, SirenError
from siren_service.serving.intake import LARGE_POST, Intake
from siren_service.settings import load_settings
from siren_service.store import async_database, ratings
from siren_service.store import database as sync_database
from siren_service.store.async_database import BLOCKED_PROBES, AsyncDatabase
from siren_service.store.database import Database, open_database, prepare_database
from siren_service.store.events import Event
from siren_service.store.failures import Locked, ReadOnly
from siren_service.store.histories import Known, read_users
from siren_service.store.ratings import Rating
from siren_service.store.state import read_state
from support.servers import PgBouncer, wait_until
from support.service import Api, ids, trained_camps


@pytest.fixture
def url(postgres, monkeypatch):
    monkeypatch.setenv("SIREN_DATABASE_URL", url := postgres.new_database())
    return url


@pytest.fixture(scope="module")
def pooler(postgres):
    with PgBouncer(postgres) as server:
        yield server


@asynccontextmanager
async def worker(**overrides):
    settings = load_settings(**overrides)
    prepare_database(settings)
    database = AsyncDatabase(settings)
    intake = Intake(SimpleNamespace(database=database, settings=settings))

    async def health():
        for _ in range(BLOCKED_PROBES):
            await database.probe()
        return database.is_up, database.is_writable

    def rate(user_id):
        return intake.store_ratings([Rating(user_id, "a", 5, None)])

    try:
        yield SimpleNamespace(database=database, intake=intake, health=health, rate=rate)
    finally:
        await database.close()


def backend(connection):
    return connection.scalar(select(func.pg_backend_pid()))


@pytest.mark.parametrize(
    ("url", "named"),
    [
        ("postgresql://u:hunter2@host:port/db", "port"),
        ("mysql://u:hunter2@h/d", "postgresql://"),
        ("postgres://u:a@hunter2@h", "%40"),
        ("postgres://u:hunter2/x@h/d", "%2F"),
        ("postgres://u:hunter2%@h/d", "Percent-encode"),
        ("postgres://u:hunter2@h/d?ssl_mode=require", "ssl_mode"),
        ("postgres://u:hunter2@h/d?connect_timeout=soon", "connect_timeout"),
    ],
)
def test_a_bad_url_is_refused_without_its_password(url, named):
    with pytest.raises(InputError, match="SIREN_DATABASE_URL") as raised:
        Database(load_settings(database_url=url))
    assert named in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_url_with_libpqs_options_and_several_hosts_works_for_the_api(postgres):
    host = f"127.0.0.1:{postgres.port}"
    url = postgres.new_database().replace(host, f"{host},{host}") + (
        "?channel_binding=prefer&connect_timeout=9&keepalives=1&keepalives_idle=7"
        "&target_session_attrs=read-write&options=-c%20work_mem%3D5MB"
    )

    def options(connection):
        return connection.connection.driver_connection.info.get_parameters()

    async def run():
        async with worker(database_url=url) as api:
            await api.rate("u")
            assert await api.health() == (True, True)
            for call in (api.database.read, api.database.scan):
                used = await call(options)
                assert (used["keepalives_idle"], used["keepalives_count"]) == ("7", "3")

    asyncio.run(run())


def test_everything_works_through_a_pooler_and_in_a_schema_of_its_own(pooler, monkeypatch):
    monkeypatch.setenv("SIREN_DATABASE_URL", url := pooler.new_database())
    with psycopg.connect(url) as site:
        site.execute("CREATE TABLE users (name text); INSERT INTO users VALUES ('theirs')")
    with pytest.raises(SirenError, match=r'^[^\n]*"users".*SIREN_DATABASE_SCHEMA'):
        prepare_database(load_settings())
    monkeypatch.setenv("SIREN_DATABASE_SCHEMA", "siren_own")
    trained_camps()
    with Api() as api:
        for _ in range(12):  # more than it takes for the driver to prepare a statement
            (best,) = ids(api.client.recommend("a-1", k=1))
            api.client.rate("a-1", best, 5)
            api.http.post("/events", json={"user_id": "v", "item_id": best, "event": "view"})
            assert best not in ids(api.client.recommend("a-1"))
        assert len(api.http.get("/users/v/events").json()["events"]) == 12
        assert api.http.get("/health/ready").json()["status"] == "ok"
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as site:
        for _ in range(12):  # each of the pool's connections
            assert site.execute("SELECT * FROM users").fetchall() == [("theirs",)]
            changed = site.execute("SELECT name FROM pg_settings WHERE source = 'session'")
            # The pooler sets the first, and Postgres the second.
            assert {name for (name,) in changed} <= {"application_name", "transaction_isolation"}
            assert not site.execute("SELECT * FROM pg_prepared_statements").rowcount


@pytest.mark.parametrize("kind", ["sqlite", "pooler"])
def test_a_lock_has_one_holder_outlasts_timeouts_and_ends_with_it(kind, request, monkeypatch):
    if kind == "pooler":
        url = request.getfixturevalue("pooler").new_database()
        monkeypatch.setenv("SIREN_DATABASE_URL", url)
    holding = """if True:
        from siren_service.settings import load_settings
        from siren_service.store.database import Database
        with Database(load_settings()).exclusive("retrain") as held:
            print(held, flush=True)
            input()"""

    def is_free():
        with database.exclusive("retrain") as held:
            return held

    if kind == "pooler":
        for name in ("idle_session_timeout", "idle_in_transaction_session_timeout"):
            limit = f"ALTER DATABASE {url.rpartition('/')[2]} SET {name} = '1s'"
            request.getfixturevalue("postgres").run(limit)
    database, pipe = Database(load_settings()), subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", holding], stdin=pipe, stdout=pipe) as holder:
        assert holder.stdout.readline() == b"True\n"
        time.sleep(1.3 if kind == "pooler" else 0)
        assert not any(is_free() for _ in range(8))
        holder.kill()
    assert wait_until(is_free)
    database.engine.dispose()


def test_a_role_without_rights_and_a_wrong_encoding_get_one_line_with_the_remedy(postgres):
    name, url = f"role_{uuid.uuid4().hex}", postgres.new_database()
    postgres.run(f"CREATE ROLE {name} LOGIN")
    limited = url.replace("siren@", f"{name}@")
    with pytest.raises(SirenError, match=r"^[^\n]*schema public[^\n]*SIREN_DATABASE_SCHEMA[^\n]*$"):
        prepare_database(load_settings(database_url=limited))
    with psycopg.connect(url) as owner:
        owner.execute(f"CREATE SCHEMA own AUTHORIZATION {name}")
    prepare_database(load_settings(database_url=limited, database_schema="own"))
    for encoding in ("LATIN1", "SQL_ASCII"):
        postgres.run(f"CREATE DATABASE {name}_{encoding} ENCODING {encoding} TEMPLATE template0")
        with pytest.raises(SirenError, match=f"^[^\n]*{encoding}[^\n]*createdb[^\n]*$"):
            prepare_database(load_settings(database_url=postgres.url(f"{name}_{encoding}".lower())))


def test_writes_recover_when_the_database_is_no_longer_read_only(postgres, url):
    name = url.rpartition("/")[2]

    async def run():
        async with worker() as api:
            await api.rate("u")
            postgres.run(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
            postgres.run(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                f"WHERE datname = '{name}'"
            )
            with pytest.raises(ReadOnly):
                await api.rate("u")
            assert await api.health() == (True, False)
            assert await api.database.scan(read_state)
            postgres.run(f"ALTER DATABASE {name} RESET default_transaction_read_only")
            await api.rate("u")
            assert await api.health() == (True, True)

    asyncio.run(run())


def test_connections_from_before_a_restart_fail_no_request(postgres, url):
    async def run():
        async with worker() as api:
            for _ in range(2):
                await api.rate("u")
                assert (await api.database.changed_users({"u": -1, "v": -1}))[1] == ["u"]
                assert await api.database.scan(read_state)
                postgres.run(
                    "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                    f"WHERE datname = '{url.rpartition('/')[2]}'"
                )

    asyncio.run(run())


def test_no_connection_is_used_after_it_has_idled(url, monkeypatch):
    async def run():
        async with worker() as api:
            pool = set(await asyncio.gather(*(api.database.read(backend) for _ in range(3))))
            with psycopg.connect(url, autocommit=True) as watcher:
                (start,) = watcher.execute("SELECT clock_timestamp()").fetchone()
                await api.health()
                used = "SELECT pid FROM pg_stat_activity WHERE state_change > %s"
                assert pool <= {pid for (pid,) in watcher.execute(used, [start])}
            first = await api.database.scan(backend)
            monkeypatch.setattr(sync_database, "IDLE_SECONDS", 600)
            assert await api.database.scan(backend) == first
            monkeypatch.setattr(sync_database, "IDLE_SECONDS", 0)
            assert await api.database.scan(backend) != first

    asyncio.run(run())


@pytest.mark.parametrize(
    "lock",
    [
        "SELECT * FROM users WHERE id = 'held' FOR UPDATE",
        "SELECT * FROM ratings WHERE user_key = 1 FOR UPDATE",
    ],
)
def test_a_locked_row_refuses_its_own_writes_and_no_others(url, lock):
    async def run():
        async with worker() as api:
            await api.rate("held")
            with psycopg.connect(url) as blocker:
                blocker.execute(lock)
                delete = api.database.write(ratings.delete_rating, "held", "a")
                blocked = list(
                    map(asyncio.create_task, (delete, api.rate("held"), api.rate("held")))
                )
                await asyncio.gather(*(api.rate(f"other-{n}") for n in range(3)))
                await api.rate("later")
                assert await api.health() == (True, True)
                outcomes = await asyncio.gather(*blocked, return_exceptions=True)
                assert all(isinstance(each, Locked) for each in outcomes)
                waiting = asyncio.create_task(api.rate("held"))
                await asyncio.sleep(0.2)
                assert not waiting.done()
            await waiting

    asyncio.run(run())


def test_a_large_post_that_meets_a_lock_stores_nothing_until_it_is_freed(url):
    posted = [Rating(f"new-{n}", "a", 4.0, None) for n in range(LARGE_POST)]
    posted.append(Rating("held", "b", 4.0, None))

    def users():
        with psycopg.connect(url) as connection:
            return connection.execute("SELECT count(*) FROM users").fetchone()[0]

    async def run():
        async with worker() as api:
            await api.rate("held")
            with psycopg.connect(url) as blocker:
                blocker.execute("SELECT * FROM users WHERE id = 'held' FOR UPDATE")
                with pytest.raises(Locked):
                    await api.intake.store_ratings(posted)
                assert users() == 1
                waiting = asyncio.create_task(api.intake.store_ratings(posted))
                await api.rate("other")
            await waiting
        assert users() == LARGE_POST + 2

    asyncio.run(run())


def test_a_locked_table_shows_in_the_health_and_stops_only_what_needs_it(url):
    async def run():
        async with worker() as api:
            with psycopg.connect(url) as blocker:
                blocker.execute("LOCK ratings IN EXCLUSIVE MODE")
                assert await api.health() == (True, False)
                blocker.execute("LOCK ratings IN ACCESS EXCLUSIVE MODE")
                stuck = api.database.read(read_users, {"u": Known()})
                posted, read = map(asyncio.create_task, (api.rate("u"), stuck))
                assert await api.health() == (False, False)
                await api.intake.store_events([Event("v", "a", "view")])
                assert await api.database.read(read_state)
                with pytest.raises(SirenError, match="not answering"):
                    await read
                with pytest.raises(Locked):
                    await posted
            assert await api.health() == (True, True)

    asyncio.run(run())


def test_a_sqlite_file_that_another_program_has_locked_is_up_and_not_writable(home):
    async def run():
        async with worker() as api:
            with closing(sqlite3.connect(home / "siren.db", isolation_level=None)) as blocker:
                blocker.execute("BEGIN IMMEDIATE")
                assert await api.health() == (True, False)
                with pytest.raises(Locked):
                    await api.rate("u")
            await api.rate("u")
            assert await api.health() == (True, True)

    asyncio.run(run())


def test_a_busy_worker_is_not_an_outage(store):
    async def run():
        async with worker() as api:
            probing = asyncio.create_task(api.database.probe())
            for _ in range(2):
                await asyncio.sleep(0)
            time.sleep(async_database.PROBE_SECONDS + 0.1)
            await probing
            assert api.database.is_up

    asyncio.run(run())


def test_a_sqlite_copy_is_put_back_in_write_ahead_mode(home):
    prepare_database(load_settings())
    with closing(sqlite3.connect(home / "siren.db")) as copy:
        assert copy.execute("PRAGMA journal_mode = DELETE").fetchone() == ("delete",)
    with open_database(load_settings()) as database, database.read() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_the_port_that_kubernetes_sets_for_a_service_is_passed_over(monkeypatch):
    monkeypatch.setenv("SIREN_PORT", "tcp://10.0.0.7:80")
    assert (load_settings().port, load_settings(port=9).port) == (8000, 9)
    monkeypatch.setenv("SIREN_PORT", "eighty")
    with pytest.raises(InputError, match="SIREN_PORT"):
        load_settings()


def test_a_bad_kind_of_event_is_named_at_the_start():
    with pytest.raises(InputError, match="SIREN_EVENTS: follow=bookmrk"):
        load_settings(events="follow=bookmrk")
