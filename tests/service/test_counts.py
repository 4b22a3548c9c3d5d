"""Live counts and tallies must always equal what reading every row would give."""

import asyncio
import random
from contextlib import asynccontextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from sqlalchemy import delete, insert, select

from siren_model.data.ids import Ids, Positions
from siren_model.data.popularity import ALL_TIME, Popularity
from siren_model.data.scale import Scale
from siren_model.ranking.scorer import Scorer
from siren_service.serving.popularity import LiveCounts
from siren_service.settings import load_settings
from siren_service.store import accounts, changes, events, kinds, ratings
from siren_service.store.async_database import AsyncDatabase
from siren_service.store.counts import counting, likes, pending, records, tallies
from siren_service.store.database import open_database
from siren_service.store.events import Event
from siren_service.store.ratings import Rating
from siren_service.store.retention import expire_events
from siren_service.store.schema import feedback
from siren_service.store.schema.base import metadata
from siren_service.store.snapshot import read_snapshot
from siren_service.store.sql import clock
from siren_service.store.state import store_scale
from siren_service.store.users import lock_users, touch_users

HOUR = 3_600 * 10**6
KINDS = ["view", "view", "purchase", "like", "skip", "dislike", "hide", "follow"]


class Recorder:
    """Stands in for a scorer, and keeps the counts that it is given."""

    def __init__(self):
        self.positions = Positions(Ids.of(["i3", "never-rated"]))

    def read_counts(self, popularity):
        return popularity

    def set_popularity(self, popularity):
        self.popularity = popularity

    def by_id(self):
        return by_id(self.positions.names(np.arange(len(self.positions))), self.popularity)


def by_id(item_ids, popularity):
    rows = zip(item_ids, popularity.counts.T, strict=False)
    liked = {item_id: counts for item_id, counts in rows if counts[ALL_TIME] > 1e-6}
    return {(item_id, n): count for item_id in liked for n, count in enumerate(liked[item_id])}


@asynccontextmanager
async def following(database, settings):
    store, scorer = AsyncDatabase(settings), Recorder()
    live = LiveCounts(store, scorer)

    async def check(live=live, scorer=scorer, settings=settings):
        with database.read() as connection:
            is_backlog = len(pending.all_note_ids(connection)[0]) > pending.NOTES_PER_STEP
            assert is_backlog or tallies.read_tally(connection) == tallies.take_tally(connection)
        counting.make_current(database, settings)
        await live.follow()
        with database.read() as connection:
            data = read_snapshot(connection, settings).ratings
            assert tallies.stored_tally(connection) == tallies.take_tally(connection)
        expected = Popularity.of(data.edges)
        assert scorer.popularity.present == expected.present
        assert scorer.by_id() == pytest.approx(by_id(data.item_ids, expected), abs=1e-6)

    try:
        yield SimpleNamespace(check=check, store=store, live=live)
    finally:
        await store.close()


@pytest.fixture
def recounts(monkeypatch):
    calls, take_tally = [], tallies.take_tally
    monkeypatch.setattr(counting, "take_tally", lambda c: calls.append(1) or take_tally(c))
    return calls


def write(database, action, *arguments):
    with database.write() as connection:
        return action(connection, *arguments)


def act_at_random(connection, settings, draw, users, start):
    def user():
        return f"u{int(users * draw.random() ** 2)}"

    def item():
        return f"i{draw.randrange(12)}"

    def time():
        return start + draw.randrange(200) * HOUR

    match draw.choice(["rate", "rate", "act", "act", "unrate", "undo", "merge", "erase"]):
        case "rate":
            rows = [Rating(user(), item(), draw.randint(1, 5), time()) for _ in range(users // 3)]
            ratings.post_ratings(connection, rows)
        case "act":
            kinds.remember(connection, settings.kinds, KINDS)
            rows = [
                Event(user(), item(), draw.choice(KINDS), draw.choice([time(), feedback.UNDATED]))
                for _ in range(users // 3)
            ]
            events.post_events(connection, rows)
        case "unrate":
            who = user()
            for item_id, *_ in ratings.page_of_ratings(connection, who, "", 3):
                ratings.delete_rating(connection, who, item_id)
        case "undo":
            chosen = draw.choice([(item(), None), (None, "view"), (item(), "view")])
            events.delete_events(connection, user(), *chosen)
        case "merge":
            if (visitor := user()) != (account := user()):
                accounts.merge_users(connection, visitor, account)
        case "erase":
            accounts.erase_user(connection, user())


@pytest.mark.parametrize("users", [12, 150])
def test_any_writes_are_counted_with_no_recount(database, recounts, monkeypatch, users):
    monkeypatch.setattr(likes, "ACCOUNTS_ABOVE_FLOOR", 50)
    monkeypatch.setattr(counting, "STEPS_PER_CHECKPOINT", 4)
    monkeypatch.setattr(counting, "STEPS_PER_PART", 1)
    monkeypatch.setattr(records, "ITEMS_PER_PART", 5)
    monkeypatch.setattr(pending, "NOTES_PER_STEP", 60)
    settings, draw = load_settings(scale="1:5", events="follow=bookmark"), random.Random(users)
    with database.read() as connection:
        start = connection.scalar(select(clock())) - 1_000 * HOUR
    first = [
        Rating(f"u{n}", f"i{m}", 5, start + n * HOUR) for n in range(users) for m in range(n % 7)
    ]
    write(database, ratings.post_ratings, first)

    async def run():
        async with following(database, settings) as worker:
            await worker.check()
            for turn in range(14):
                for _ in range(3):
                    write(database, act_at_random, settings, draw, users, start + 10 * turn * HOUR)
                if turn == 10:
                    assert expire_events(database, load_settings(event_retention_days=37))
                # Without the setting, stored events keep the meaning that they had.
                await worker.check(settings=settings if turn % 2 else load_settings(scale="1:5"))
            scorer = Recorder()
            restarted = LiveCounts(worker.store, scorer)
            await worker.check(restarted, scorer)
            assert restarted.revision == worker.live.revision != 0

    asyncio.run(run())
    assert len(recounts) == 1


def test_a_commit_that_comes_late_is_counted(postgres, monkeypatch):
    monkeypatch.setenv("SIREN_DATABASE_URL", postgres.new_database())
    settings = load_settings(scale="1:5")

    async def run(database):
        async with following(database, settings) as worker:
            with database.write() as slow:
                ratings.post_ratings(slow, [Rating("early", "a", 5, 1)])
                for time in (1, 2):
                    write(database, ratings.post_ratings, [Rating("later", "b", 5, time)])
                    await worker.check()
            await worker.check()

    with open_database(settings) as database:
        asyncio.run(run(database))


def test_imports_scales_kinds_and_restores_are_followed(database, recounts):
    settings = load_settings(events="follow=like")
    tables = [t for t in metadata.sorted_tables if t.name.startswith(("counts_", "ratings"))]

    async def run():
        async with following(database, settings) as worker:
            write(database, ratings.post_ratings, [Rating("a", "x", 1, 1)])
            await worker.check()
            write(database, ratings.post_ratings, [Rating("a", "y", 4, 1), Rating("b", "z", 5, 2)])
            await worker.check()  # the ratings now suggest stars, where 1 is no like
            write(database, store_scale, Scale(1, 5, 4.5))
            await worker.check()

            with database.write() as connection:
                key = lock_users(connection, ["bulk"])["bulk"].key
                connection.execute(insert(feedback.ratings).values((key, "y", 5, None)))
                touch_users(connection, {key: 1})
                changes.request_recount(connection)
            await worker.check()

            with database.read() as connection:
                dump = {
                    table: connection.execute(select(table)).mappings().all() for table in tables
                }
            write(database, ratings.post_ratings, [Rating("a", "lost", 5, 3)])
            await worker.check()
            with database.write() as connection:
                for table, rows in dump.items():
                    connection.execute(delete(table))
                    connection.execute(insert(table), list(map(dict, rows)))
            write(database, ratings.post_ratings, [Rating("a", "kept", 5, 3)])
            await worker.check()

            write(database, kinds.remember, settings.kinds, ["follow"])
            write(database, events.post_events, [Event("a", "w", "follow", 5)])
            await worker.check()
            await worker.check(settings=load_settings(events="follow=skip"))

    asyncio.run(run())
    assert len(recounts) == 5


def test_neither_one_account_nor_many_small_ones_set_the_trend(database):
    settings = load_settings(scale="1:5")

    def like(users, item_ids, time):
        rows = [Rating(user, item_id, 5, time) for user in users for item_id in item_ids]
        write(database, ratings.post_ratings, rows)

    async def top():
        counting.make_current(database, settings)
        store, scorer = AsyncDatabase(settings), Scorer(None)
        await LiveCounts(store, scorer).follow()
        await store.close()
        return set(scorer.positions.names(np.argsort(-scorer.trending)[:4]))

    classics = {"c1", "c2", "c3", "c4"}
    like([f"u{n}" for n in range(60)], classics, HOUR)
    like(["solo"], [f"new-{n}" for n in range(5)], None)
    like([f"shill-{n}" for n in range(300)], ["pushed"], None)
    assert asyncio.run(top()) == classics
    like([f"u{n}" for n in range(15)], ["new-3"], None)
    assert "new-3" in asyncio.run(top())
