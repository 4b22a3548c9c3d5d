import asyncio
import pkgutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from siren_model.errors import InputError
from siren_service.errors import Conflict
from siren_service.settings import load_settings
from siren_service.store import catalogue, ratings, schema, sql, trending
from siren_service.store.async_database import AsyncDatabase
from siren_service.store.database import Database, open_database
from siren_service.store.migrate import VERSION_TABLE
from siren_service.store.ratings import Rating
from siren_service.store.schema.base import metadata
from siren_service.store.sql import execute
from siren_service.store.state import read_state
from siren_service.store.statistics import Tally, read_activity, take_tally
from siren_service.store.users import read_users


def post(database, *rows):
    with database.write() as connection:
        ratings.post_ratings(connection, [Rating(*row) for row in rows])
        return read_activity(connection)


def stored(database, user):
    with database.read() as connection:
        return {row[0]: row[1] for row in ratings.page_of_ratings(connection, user, "", 100)}


def test_migrations_build_the_declared_schema(database):
    with database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        for module in pkgutil.iter_modules(schema.__path__):
            import_module(f"{schema.__name__}.{module.name}")
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == schema.REVISION


def test_migrations_at_once_leave_one_schema(store):
    command = [sys.executable, "-m", "siren_service", "models", "list"]
    assert [run.wait() for run in [subprocess.Popen(command) for _ in range(3)]] == [0, 0, 0]
    with open_database(load_settings()) as database, database.read() as connection:
        assert read_state(connection).active_model is None


def test_a_newer_schema_is_refused(database):
    with database.write() as connection:
        execute(connection, f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer"), open_database(load_settings()):
        pass


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.lists(
            st.tuples(st.sampled_from("ab"), st.integers(1, 5), st.integers(0, 3)), min_size=1
        ),
        max_size=4,
    )
)
def test_the_newest_rating_wins_and_the_later_arrival_on_a_tie(database, batches):
    with database.write() as connection:
        ratings.erase_user(connection, "u")
    expected = {}
    for batch in batches:
        post(database, *(("u", item, float(value), time) for item, value, time in batch))
        for item, value, time in batch:
            if time >= expected.get(item, (0, -1))[1]:
                expected[item] = (value, time)
    assert stored(database, "u") == {item: value for item, (value, _) in expected.items()}


def test_sending_a_batch_again_changes_nothing_and_a_new_value_does(database):
    first = post(database, ("u", "a", 5.0, 10), ("v", "a", 2.0, 10))
    assert post(database, ("u", "a", 5.0, 10), ("v", "a", 2.0, 10)) == first
    assert post(database, ("u", "a", 1.0, 10)).checksum != first.checksum


def test_an_undated_post_applies_even_after_the_clock_was_set_back(database):
    post(database, ("u", "a", 5.0, None))
    with database.write() as connection:
        execute(connection, "UPDATE ratings SET rated_at = rated_at + 60000000")
    post(database, ("u", "a", 1.0, None))
    assert stored(database, "u") == {"a": 1}


def test_an_erased_users_key_is_not_given_out_again(database):
    keys = set()
    for _ in range(2):
        post(database, ("u", "a", 5.0, None))
        with database.write() as connection:
            keys.add(execute(connection, "SELECT key FROM users").scalar_one())
            assert ratings.erase_user(connection, "u")
    assert len(keys) == 2


def test_only_real_edits_replace_the_catalogues_revision(database):
    def revision_after(*items):
        with database.write() as connection:
            catalogue.put_items(connection, items)
            return read_state(connection).catalogue_revision

    item = catalogue.Item("a", "A", ["x"], True)
    first = revision_after(item)
    post(database, ("u", "new", 5.0, None))
    assert revision_after(item) == first
    assert revision_after(item._replace(available=False)) != first


def test_overlapping_writers_do_not_deadlock(database):
    def write(seed):
        names = [str(n * (2 * seed + 1) % 64) for n in range(64)]
        with database.write() as connection:
            if seed % 3 == 0:
                catalogue.put_items(connection, [catalogue.Item(n, "t", [], True) for n in names])
            else:
                ratings.post_ratings(connection, [Rating(n, n, 5.0, None) for n in names])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(24)))
    assert stored(database, "63") == {"63": 5}


@pytest.mark.parametrize(
    "url",
    ["postgresql://u:hunter2@host:port/db", "mysql://u:hunter2@h/d", "postgres://u:a@hunter2@h"],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(InputError, match="SIREN_DATABASE_URL") as raised:
        Database(load_settings(database_url=url))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("search", ["MISÉRABLES", "misérables", "él", "LES"])
def test_a_search_ignores_the_case_of_any_letter(database, search):
    with database.write() as connection:
        titles = {"1": "Élise: Les Misérables", "2": "Up", "3": None}.items()
        catalogue.put_items(connection, [catalogue.Item(*each, [], True) for each in titles])
        assert [item.item_id for item in catalogue.page_of_items(connection, "", 9, search)] == [
            "1"
        ]


def test_one_user_cannot_set_the_trend_after_a_quiet_spell(database):
    def top():
        with database.read() as connection:
            return trending.compute_trending(connection, load_settings())[0].item_ids[0]

    post(database, *[(f"u{n}", "classic", 5, 1) for n in range(30)])
    post(database, *[("solo", f"new-{n}", 5, None) for n in range(5)])
    assert top() == "classic"
    post(database, ("second", "new-3", 5, None))
    assert top() == "new-3"


def test_a_snapshot_keeps_the_tally_of_its_ratings(database):
    day = 86_400 * 10**6
    post(database, ("a", "x", 5, 1), ("a", "y", 5, 3 * day), ("b", "x", 1, 2), ("b", "y", 5, 3))
    with database.write() as connection:
        execute(connection, "UPDATE ratings SET rated_at = NULL WHERE rated_at = 3")
        assert take_tally(connection) == Tally([(1, 1), (5, 3)], [(0, 2), (3, 1)], 3 * day)
        snapshot = trending.compute_trending(connection, load_settings())
        trending.store_trending(connection, *snapshot, "", 0)
        assert trending.read_tally(connection) == ([[1, 1], [5, 3]], [[0, 2], [3, 1]], 3 * day)


@pytest.mark.parametrize("at_once", [1, 3])
def test_a_worker_reads_the_same_users_by_either_way(database, at_once):
    post(database, ("a", "x", 5, 1), ("a", "y", 2, 2), ("b", "x", 1, 3))
    with database.read() as connection:
        known = {"a": -1, "b": read_users(connection, {"b": -1})[1]["b"].revision, "absent": -1}
        expected = read_users(connection, known)

    async def read():
        store = AsyncDatabase(load_settings())
        try:
            return await asyncio.gather(*(store.read_users(known) for _ in range(at_once)))
        finally:
            await store.close()

    assert asyncio.run(read()) == [expected] * at_once
    assert (expected[1]["a"].item_ids, expected[1]["b"].item_ids) == (["x", "y"], [])


def test_given_rows_arrive_as_they_were_sent(database):
    sent = [('a"\\\n{é', 2**62 + 1, 0.1 + 0.2, True), ("007", None, 1e-300, False)]
    table = sql.given(id=sa.Text, number=sa.BigInteger, real=sa.Double, flag=sa.Boolean)
    with database.read() as connection:
        assert connection.execute(sa.select(table), sql.rows(sent)).all() == sent
        lists = sa.select(*map(sql.gather, table.c[:3]))
        found = connection.execute(lists, sql.rows(sent)).one()
        assert list(zip(*found, strict=True)) == [row[:3] for row in sent]
        assert connection.execute(lists, sql.rows([])).one() == ([], [], [])
        assert connection.scalar(sa.select(sql.clock())) / 1e6 == pytest.approx(time.time(), abs=60)
