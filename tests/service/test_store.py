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

from siren_service.errors import Conflict
from siren_service.settings import load_settings
from siren_service.store import (
    accounts,
    catalogue,
    events,
    kinds,
    ratings,
    retention,
    schema,
    sql,
    users,
)
from siren_service.store.database import open_database
from siren_service.store.events import Event
from siren_service.store.migrate import VERSION_TABLE
from siren_service.store.ratings import Rating
from siren_service.store.schema import feedback
from siren_service.store.schema.base import metadata
from siren_service.store.snapshot import read_snapshot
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
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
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


@pytest.mark.parametrize("time", [10, -10, None])
def test_a_deleted_rating_stays_deleted_when_it_is_sent_or_imported_again(database, time):
    def load(*row):
        with database.write() as connection:
            key = users.lock_users(connection, ["u"])["u"].key
            values = zip(feedback.ratings.c, (key, "a", *row), strict=True)
            source = sa.select(*(sa.cast(value, c.type).label(c.name) for c, value in values))
            ratings.store_newest(connection, source.subquery())

    load(5.0, time)
    with database.write() as connection:
        assert ratings.delete_rating(connection, "u", "a")
        assert not ratings.delete_rating(connection, "u", "a")
    load(5.0, time)
    load(4.0, None)
    if time:
        post(database, ("u", "a", 5.0, time), ("u", "a", 2.0, time - 1))
    assert stored(database, "u") == {}
    post(database, ("u", "a", 3.0, 11))
    assert stored(database, "u") == {"a": 3}


def test_a_rating_dated_ahead_is_spent_once_it_has_arrived(database):
    ahead = round(1e6 * (now() + 200))
    early = [("u", "a", 5.0, ahead + 1), ("u", "a", 4.0, ahead)]
    post(database, *early)
    first = post(database, ("u", "a", 1.0, None))
    assert post(database, *early) == post(database, early[0]) == first
    post(database, ("u", "a", 2.0, None), *early)
    assert stored(database, "u") == {"a": 2}
    with database.write() as connection:
        ratings.delete_rating(connection, "u", "a")
    post(database, *early)
    assert stored(database, "u") == {}
    post(database, ("u", "a", 3.0, ahead + 2))
    assert stored(database, "u") == {"a": 3}


def test_erasure_and_merging_leave_the_count_of_writes_and_nothing_of_the_user(database):
    post(
        database,
        *((user, item, 5.0, round(1e6 * now()) + 10**8) for user in "uvw" for item in "ab"),
    )
    with database.write() as connection:
        events.post_events(connection, [Event(user, "a", "view") for user in "uvw"])
        ratings.delete_rating(connection, "u", "b")
        ratings.delete_rating(connection, "w", "b")
        before = read_activity(connection)
        accounts.erase_user(connection, "u")
        accounts.merge_users(connection, "w", "v")
        after = read_activity(connection)
        key = connection.scalar(sa.select(feedback.users.c.key))
        for name in ("ratings", "deleted_ratings", "early_ratings", "events", "event_totals"):
            assert set(connection.scalars(sa.select(metadata.tables[name].c.user_key))) == {key}
    assert (before.writes, after.writes, after.users) == (11, 11, 1)
    assert after.checksum != before.checksum


def test_a_snapshot_has_each_event_and_the_catalogues_text(database):
    settings = load_settings(events="follow=bookmark")
    done = [("a", "view", 10**6), ("a", "view", 2 * 10**6), ("b", "follow", feedback.UNDATED, 3.0)]
    with database.write() as connection:
        kinds.remember(connection, settings.kinds, ["follow"])
        events.post_events(connection, [Event("u", *each) for each in [*done, ("c", "hide", 1)]])
        events.delete_events(connection, "u", None, "hide")
        catalogue.edit_items(connection, [{"item_id": "new", "title": "New"}])
    for loaded, kind in ((settings, "follow"), (load_settings(), "bookmark")):
        with database.read() as connection:
            data = read_snapshot(connection, loaded).ratings
        assert [data.vocabulary.names[code] for code in data.kinds] == ["view", "view", kind]
        assert (data.item_ids, data.texts["new"].title) == (["a", "b", "new"], "New")
        assert (data.values.tolist(), str(data.times.tolist())) == ([1, 1, 3], "[1.0, 2.0, nan]")


def test_retention_deletes_old_events_and_leaves_the_rest(database, monkeypatch):
    monkeypatch.setattr(retention, "EVENTS_PER_STEP", 2)
    monkeypatch.setattr(retention, "USERS_PER_STEP", 2)
    old = [Event(user, item, "view", at) for user in "uvw" for item in "abc" for at in (1, 2)]
    kept = [Event("u", "a", "view"), Event("u", "b", "view", feedback.UNDATED)]
    with database.write() as connection:
        newest = max(e.occurred_at for e in events.post_events(connection, old + kept))
    before = post(database, ("u", "a", 5.0, 1))
    assert retention.expire_events(database, load_settings()) == 0
    assert retention.expire_events(database, load_settings(event_retention_days=30)) == len(old)
    with database.read() as connection:
        totals = sa.select(*feedback.event_totals.c["item_id", "occurrences", "count", "last_at"])
        assert sorted(connection.execute(totals)) == [
            ("a", 1, 1, newest),
            ("b", 1, 1, feedback.UNDATED),
        ]
        assert len(events.page_of_events(connection, "u", None, 99)) == 2
        assert read_activity(connection).writes == before.writes
    assert stored(database, "u") == {"a": 5}


def test_an_undated_post_applies_even_after_the_clock_was_set_back(database):
    post(database, ("u", "a", 5.0, None))
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE ratings SET rated_at = rated_at + 60000000")
    post(database, ("u", "a", 1.0, None))
    assert stored(database, "u") == {"a": 1}


def test_an_erased_users_key_is_not_given_out_again(database):
    keys = set()
    for _ in range(2):
        post(database, ("u", "a", 5.0, None))
        with database.write() as connection:
            keys.add(connection.exec_driver_sql("SELECT key FROM users").scalar_one())
            assert accounts.erase_user(connection, "u")
    assert len(keys) == 2


def test_overlapping_writers_do_not_deadlock(database):
    def write(seed):
        names = [str(n * (2 * seed + 1) % 64) for n in range(64)]
        with database.write() as connection:
            if seed % 3 == 0:
                catalogue.put_items(connection, [catalogue.Item(n, "t", [], True) for n in names])
            elif seed % 3 == 1:
                events.post_events(connection, [Event(n, n, "view") for n in names])
            else:
                ratings.post_ratings(connection, [Rating(n, n, 5.0, None) for n in names])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(24)))
    assert stored(database, "63") == {"63": 5}
    with database.read() as connection:
        assert set(connection.scalars(sa.select(feedback.event_totals.c.occurrences))) == {8}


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
