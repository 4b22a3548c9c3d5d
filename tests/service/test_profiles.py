import asyncio
from dataclasses import astuple
from types import SimpleNamespace

import pytest
from sqlalchemy import delete, insert, select

from siren_model.data.interactions import NO_RATINGS
from siren_model.ranking.scorer import Scorer
from siren_service.serving import profiles
from siren_service.serving.profiles import UNKNOWN_USER, Profiles
from siren_service.settings import load_settings
from siren_service.store import accounts, events, histories, kinds, ratings, users
from siren_service.store.async_database import AsyncDatabase
from siren_service.store.events import Event
from siren_service.store.ratings import Rating
from siren_service.store.schema import feedback


@pytest.fixture
def worker(database, monkeypatch):
    """`profile(id)` reads through one cache, and checks the answer against an empty cache's."""
    totals_read = []

    def read_users(connection, known):
        found = histories.read_users(connection, known)
        totals_read.extend(len(user.totals[0] or ()) for user in found.values())
        return found

    async def connect():
        return AsyncDatabase(load_settings())

    def write(action, *arguments):
        with database.write() as connection:
            return action(connection, *arguments)

    def profile(user_id):
        fresh = runner.run(Profiles(store, load_settings(), scorer, NO_RATINGS).read([user_id]))[1][
            user_id
        ]
        totals_read.clear()
        held = runner.run(cache.read([user_id, "nobody"]))[1][user_id]
        assert held[:2] == fresh[:2]
        assert described(held.history) == described(fresh.history)
        return held

    def described(history):
        totals = sorted(zip(*(column.tolist() for column in history.events), strict=True))
        return repr(([column.tolist() for column in astuple(history)[:7]], totals))

    monkeypatch.setattr(profiles, "read_users", read_users)
    with asyncio.Runner() as runner:
        store, scorer = runner.run(connect()), Scorer(None)
        cache = Profiles(store, load_settings(), scorer, NO_RATINGS)
        names = scorer.positions.names
        yield SimpleNamespace(write=write, profile=profile, totals_read=totals_read, names=names)
        runner.run(store.close())


def test_after_a_new_view_only_its_total_is_read(worker):
    worker.write(ratings.post_ratings, [Rating("u", "rated", 1, 5)])
    worker.write(events.post_events, [Event("u", f"i{n % 300}", "view") for n in range(900)])
    assert worker.profile("u").history.events.occurrences.tolist() == [3] * 300
    for event in (Event("u", "i7", "view"), Event("u", "new", "hide"), Event("u", "i8", "view", 1)):
        worker.write(events.post_events, [event])
        history = worker.profile("u").history
        assert worker.totals_read == [1]
    assert history.events.occurrences.sum() == 903
    assert sorted(worker.names(history.blocked)) == ["new", "rated"]
    assert worker.profile("u").history is history
    assert worker.totals_read == []


def test_deletions_merges_and_erasure_reach_a_cached_user(worker):
    worker.write(events.post_events, [Event("u", "a", "hide"), Event("v", "b", "dislike")])
    assert worker.names(worker.profile("u").history.blocked) == ["a"]
    worker.write(events.delete_events, "u", "a", None)
    assert worker.names(worker.profile("u").history.blocked) == []
    worker.write(events.post_events, [Event("u", "a", "view")])
    assert len(worker.profile("u").history.items) == 1
    worker.profile("v")
    worker.write(accounts.merge_users, "v", "u")
    assert worker.names(worker.profile("u").history.blocked) == ["b"]
    worker.write(events.post_events, [Event("v", "c", "view")])
    assert worker.names(worker.profile("v").history.items) == ["c"]
    worker.write(accounts.erase_user, "u")
    assert worker.profile("u") is UNKNOWN_USER


def test_an_event_that_a_restore_lost_leaves_the_cache(worker, database):
    worker.write(events.post_events, [Event("u", "a", "view")])
    with database.read() as connection:
        tables = (feedback.users, feedback.events, feedback.event_totals)
        dump = {table: connection.execute(select(table)).mappings().one() for table in tables}
    worker.write(events.post_events, [Event("u", "lost", "hide")])
    worker.profile("u")
    with database.write() as connection:
        for table, row in dump.items():
            connection.execute(delete(table))
            connection.execute(insert(table).values(row))
    worker.write(events.post_events, [Event("u", "kept", "hide")])
    assert worker.names(worker.profile("u").history.blocked) == ["kept"]


@pytest.mark.parametrize("user_id", ['a"b\\c', "007", "1e3", "é\n\U0001f300", "%s ?", "$.x"])
def test_an_odd_id_is_noticed_like_any_other(worker, user_id):
    assert worker.profile(user_id) is UNKNOWN_USER
    worker.write(events.post_events, [Event(user_id, user_id, "hide")])
    assert worker.names(worker.profile(user_id).history.blocked) == [user_id]


def test_a_kind_that_the_setting_dropped_keeps_its_meaning(worker):
    worker.write(kinds.remember, load_settings(events="report=hide").kinds, ["report"])
    worker.write(events.post_events, [Event("u", "a", "report")])
    assert worker.names(worker.profile("u").history.blocked) == ["a"]


def test_an_audience_leaves_out_whoever_blocked_the_item(database):
    done = {"viewed": ["view"], "hid": ["hide"], "returned": ["purchase", "return"]}
    done |= {"forgave": ["dislike", "purchase"], "rated": []}
    with database.write() as connection:
        events.post_events(connection, [Event(u, "a", kind) for u in done for kind in done[u]])
        ratings.post_ratings(connection, [Rating("rated", "a", 5, 1), Rating("other", "b", 1, 1)])
        found = users.ids_of_keys(connection, range(99), "a")
    assert sorted(found.values()) == ["forgave", "other", "viewed"]
