import pkgutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from time import time as now

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from siren_model.errors import InputError
from siren_service.errors import Conflict
from siren_service.settings import load_settings
from siren_service.store import accounts, catalogue, ratings, schema, sql
from siren_service.store.database import Database, open_database
from siren_service.store.migrate import VERSION_TABLE
from siren_service.store.ratings import Rating
from siren_service.store.schema.base import metadata
from siren_service.store.sql import execute
from siren_service.store.state import read_state
from siren_service.store.statistics import read_activity


def post(database, *rows):
    with database.write() as connection:
        ratings.post_ratings(connection, [Rating(*row) for row in rows])
        return read_activity(connection)


def stored(database, user):
    with database.read() as connection:
        return {row[0]: row[1] for row in ratings.page_of_ratings(connection, user, "", 100)}


def test_migrations_build_the_declared_schema(database):
    def is_declared(name, *_):
        return not (name or "").startswith("title_index")  # each database has its own kind

    with database.read() as connection:
        options = {"version_table": VERSION_TABLE, "include_name": is_declared}
        context = MigrationContext.configure(connection, opts=options)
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
        accounts.erase_user(connection, "u")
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
            assert accounts.erase_user(connection, "u")
    assert len(keys) == 2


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


def test_given_rows_arrive_as_they_were_sent(database):
    sent = [('a"\\\n{é', 2**62 + 1, 0.1 + 0.2, True), ("007", None, 1e-300, False)]
    table = sql.given(id=sa.Text, number=sa.BigInteger, real=sa.Double, flag=sa.Boolean)
    with database.read() as connection:
        assert connection.execute(sa.select(table), sql.rows(sent)).all() == sent
        lists = sa.select(*map(sql.gather, table.c[:3]))
        found = connection.execute(lists, sql.rows(sent)).one()
        assert list(zip(*found, strict=True)) == [row[:3] for row in sent]
        assert connection.execute(lists, sql.rows([])).one() == ([], [], [])
        assert connection.scalar(sa.select(sql.clock())) / 1e6 == pytest.approx(now(), abs=60)
