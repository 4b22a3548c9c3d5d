"""Two workers' trackers on one store. The tests say when each does its background work."""

import asyncio
import random
from collections import Counter
from datetime import date, datetime
from functools import partial
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select, update

from siren_service.errors import DatabaseDown
from siren_service.results import impression_log, lifecycle, tracker
from siren_service.results.plans import Plan
from siren_service.results.report import Results
from siren_service.results.standings import Standing
from siren_service.settings import load_settings
from siren_service.store import daily_totals, impressions, item_samples, results_queue
from siren_service.store.async_database import AsyncDatabase
from siren_service.store.results_queue import NewFeedback
from siren_service.store.schema import results as schema
from siren_service.store.sql import MICROSECONDS, to_microseconds
from siren_service.store.state import read_state

HOUR = 3600 * MICROSECONDS


class Site:
    def __init__(self, database, runner):
        self.database, self.run, self.settings = database, runner.run, load_settings(scale="1:5")
        self.run(self._start())
        self.settle()

    async def _start(self):
        self.shared = AsyncDatabase(self.settings)
        self.one, self.two = (tracker.Tracker(self.settings, self.shared) for _ in range(2))

    def settle(self):
        for each in (self.one, self.two, self.one):
            self.run(each.follow())

    def write(self, function, *arguments):
        with self.database.write() as connection:
            return function(connection, *arguments)

    def read(self, function, *arguments, **options):
        with self.database.read() as connection:
            return function(connection, *arguments, **options)

    def now(self):
        return self.read(read_state).now

    def show(self, user, items, placement="home", on=None, new=0):
        on = on or self.one
        return on.log(user, placement, "m1", "personal", items, new, on.assign(user, placement, ()))

    def show_at(self, time, user, items, placement="home"):
        entry = (time, user, placement, "m1", "personal", items, 0, None)
        self.write(impression_log.store_lists, 7, self.settings.timezone, [entry])
        return f"{time}-7"

    def act(self, user, item, kind="click", value=None, list_id=None, at=None):
        feedback = NewFeedback(user, item, kind, at or self.now(), value, list_id)
        self.write(results_queue.queue_feedback, [feedback])

    def results(self, *days, **only):
        self.settle()
        return self.read(Results.read, self.settings, *days, **only)

    def credited(self):
        return {row.placement: row.events for row in self.results().by_placement if row.events}

    def start(self, goal="click"):
        plan = Plan(goal=goal, arms=[{"name": "a"}, {"name": "b"}])
        self.write(lifecycle.start, self.settings, "test", plan)
        self.settle()

    def members(self):
        """Users, converted users and events, over both arms."""
        self.settle()
        arms = self.read(Standing.read, "test").arms
        return [sum(getattr(a, name) for a in arms) for name in ("users", "converted", "events")]

    def rows(self, table, **only):
        return self.read(
            lambda c: c.scalar(select(func.count()).select_from(table).filter_by(**only))
        )


@pytest.fixture
def site(database):
    with asyncio.Runner() as runner:
        site = Site(database, runner)
        yield site
        runner.run(site.shared.close())


def test_feedback_goes_to_the_named_list_or_the_latest_in_the_window(site):
    now = site.now()
    old = site.show_at(now - 25 * HOUR, "ann", ["old", "x"], "old")
    site.show_at(now - 3 * HOUR, "ann", ["x", "y"], "earlier")
    site.show_at(now - 2 * HOUR, "ann", ["z", "x"], "latest")
    site.show_at(now - HOUR, "bob", ["x"], "another user's")
    anonymous = site.show("", ["x"], "anonymous")
    site.act("ann", "old", "view")  # shown too long ago
    site.act("ann", "never shown", "view")
    site.act("ann", "z", "view", at=now - 150 * HOUR // 60)  # before it was shown
    site.act("ann", "x", "click")
    site.act("ann", "x", "like", at=now - 150 * HOUR // 60)
    site.act("ann", "x", "cart", list_id=old)
    site.act("ann", "y", "share", list_id="no such list")
    site.act("cy", "not in it", "play", list_id=anonymous)
    assert site.credited() == {
        "latest": {"click": 1},
        "earlier": {"like": 1, "share": 1},
        "old": {"cart": 1},
        "anonymous": {"play": 1},
    }
    by_position = [row.events for row in site.results().by_position]
    assert by_position == [{"like": 1}, {"click": 1, "cart": 1, "share": 1}]


def test_values_ratings_and_shares(site):
    site.show("ann", ["x", "y", "z"], new=1)
    site.show("bob", ["x"])
    site.show("bob", [])
    site.act("ann", "x", "purchase", 0.1, at=site.now() // MICROSECONDS * MICROSECONDS)
    site.act("ann", "y", "purchase", 20.2)
    site.act("ann", "y", "return", 20.0)
    site.act("ann", "z", "rating", 5)
    site.act("ann", "z", "rating", 4)
    total = site.results().total
    assert (total.lists, total.items_shown, total.distinct_items) == (3, 4, 3)
    assert (total.events, total.value) == ({"purchase": 2, "rating": 1, "return": 1}, 0.3)
    assert total.new_item_share == 0.25
    assert site.results(model="m2").total.lists == 0


def test_a_click_waits_for_a_slow_worker_but_not_for_a_dead_one(site):
    site.show("ann", ["x"], on=site.two)
    site.act("ann", "x")
    for _ in range(3):
        site.run(site.one.follow())
    assert site.credited() == {"home": {"click": 1}}

    site.act("ann", "x")
    site.write(lambda c: c.execute(update(schema.results_writers).values(caught_up_to=HOUR)))
    site.run(site.one.follow())
    assert site.read(Results.read, site.settings).total.events == {"click": 2}


@pytest.mark.parametrize("store", ["postgres"], indirect=True)
def test_feedback_that_commits_late_is_credited(site):
    site.show("ann", ["x"])
    with site.database.write() as slow:
        results_queue.queue_feedback(
            slow, [NewFeedback("ann", "x", "cart", site.now(), None, None)]
        )
        site.act("ann", "x")
        assert site.credited() == {"home": {"click": 1}}
    assert site.credited() == {"home": {"click": 1, "cart": 1}}


def test_a_list_that_was_not_shown_is_taken_back(site):
    site.show("ann", ["x"], "seen")
    prefetched = site.show("ann", ["x", "y"], "unseen", new=2)
    site.act("ann", "x", "purchase", 5)
    assert site.credited() == {"unseen": {"purchase": 1}}
    unwritten = site.show("ann", ["z"], "unseen", on=site.two)
    for list_id in (prefetched, prefetched, unwritten):
        site.write(results_queue.queue_not_shown, list_id)
    results = site.results()
    (only,) = results.by_placement
    assert (only.placement, only.events, only.value) == ("seen", {"purchase": 1}, 5)
    assert (results.total.distinct_items, results.total.new_item_share) == (1, 0)
    assert site.run(site.one.ignored(["ann"], 1)) == {"ann": {"x"}}


def test_erasure_covers_lists_that_are_still_in_memory_and_keeps_the_totals(site):
    site.start()
    for user in ("ann", "bob"):
        site.show(user, ["x"])
        site.act(user, "x")
    site.settle()
    site.show("ann", ["y"], on=site.two)
    site.act("ann", "y")
    assert site.write(results_queue.erase_results, "ann")
    assert site.rows(schema.impressions, user_id="ann") == 0
    assert site.members() == [1, 1, 1]
    tables = (schema.impressions, schema.credits, schema.experiment_members, schema.results_queue)
    assert [site.rows(table, user_id="ann") for table in tables] == [0, 0, 0, 0]
    assert site.results().total.lists == 3
    assert not site.write(results_queue.erase_results, "ann")


def test_a_merged_visitor_brings_their_lists_and_their_goals(site):
    site.start()
    site.show("visitor", ["x"], on=site.two)
    site.act("visitor", "x")
    site.write(results_queue.merge_results, "visitor", "ann")
    site.act("ann", "x", "purchase")
    site.act("ann", "other")
    assert site.credited() == {"home": {"click": 1, "purchase": 1}}
    assert site.members() == [1, 1, 2]
    site.show("phone", ["y"])
    site.act("phone", "y")
    site.write(results_queue.merge_results, "phone", "ann")
    assert site.members() == [1, 1, 3]
    assert site.rows(schema.impressions, user_id="ann") == 2


def test_goals_count_from_a_users_first_list_until_the_stop(site):
    site.start()
    site.act("ann", "x")
    site.show("ann", ["x"], on=site.two)  # written second, though it came first
    site.act("ann", "uncredited")
    site.act("ann", "x", "view")
    site.show("ann", ["x"])
    site.show("bob", ["x"])
    site.act("never listed", "x")
    before_the_stop = site.now()
    assert site.members() == [2, 1, 1]
    site.write(lifecycle.stop, "test")
    site.show("cy", ["x"])  # by a worker that has not heard of the stop
    site.act("ann", "x")
    site.act("bob", "x", at=before_the_stop)
    assert site.members() == [2, 2, 2]


def test_only_likes_reach_a_goal_of_liked_ratings(site):
    site.start("rating:like")
    for user, stars in (("ann", 5), ("bob", 3), ("cy", 1)):
        site.show(user, ["x"])
        site.act(user, "x", "rating", stars)
    assert site.members() == [3, 1, 1]


def test_old_lists_are_deleted_and_their_totals_stay(site, monkeypatch):
    monkeypatch.setattr(tracker, "EXPIRED_PER_STEP", 2)
    now = site.now()
    for hours in (*range(721, 728), 719):
        site.act("ann", "x", list_id=site.show_at(now - hours * HOUR, "ann", ["x", str(hours)]))
    days = (date.fromordinal(date.today().toordinal() - 40),)
    before = site.results(*days)
    assert (before.total.lists, before.total.events) == (8, {"click": 8})
    while site.write(tracker.keep_up, site.settings):
        pass
    assert site.rows(schema.impressions) == site.rows(schema.credits) == 1
    assert site.rows(schema.daily_items) <= 2
    assert site.results(*days) == before


def test_an_outage_drops_what_does_not_fit_and_counts_it(site, monkeypatch):
    monkeypatch.setattr(impression_log, "MOST_WAITING", 55)
    monkeypatch.setattr(impression_log, "BATCH_SIZE", 20)
    write = site.shared.write

    async def commit_and_lose_the_answer(*arguments):
        await write(*arguments)
        raise DatabaseDown

    list_ids = {site.show("ann", ["x"]) for _ in range(3)}
    with monkeypatch.context() as outage:
        outage.setattr(site.shared, "write", commit_and_lose_the_answer)
        with pytest.raises(DatabaseDown):
            site.run(site.one.flush())
    list_ids |= {site.show("ann", ["x"]) for _ in range(5)}
    results = site.results()
    assert (len(list_ids), results.total.lists, results.dropped) == (8, 5, 3)


def test_days_are_those_of_the_sites_time_zone(site):
    site.settings = load_settings(timezone="Asia/Kathmandu")
    midnight = to_microseconds(datetime(2026, 3, 2, tzinfo=ZoneInfo("Asia/Kathmandu")))
    for time in (midnight - 1, midnight, midnight + 1):
        site.show_at(time, "ann", ["x"])
    by_day = site.results(date(2026, 3, 1), date(2026, 3, 3)).by_day
    assert [row.lists for row in by_day] == [1, 2, 0]


def test_simulated_days_are_labelled(site):
    assert not site.results().simulated
    site.write(daily_totals.mark_simulated)
    later = date.fromordinal(date.today().toordinal() + 2)
    assert (site.results().simulated, site.results(later, later).simulated) == (True, False)


def test_a_worker_with_a_wrong_clock_dates_lists_by_the_databases(site, monkeypatch):
    true_time = impression_log.time.time_ns
    for skew in (5 * 10**12, -(10**12)):
        wrong = type("Clock", (), {"time_ns": staticmethod(lambda s=skew: true_time() + s)})
        monkeypatch.setattr(impression_log, "time", wrong)
        site.settle()
        shown_at, _ = impressions.list_key(site.show("ann", ["x"]))
        assert abs(shown_at - site.now()) < 60 * MICROSECONDS


def test_rotation_reads_only_a_users_newest_lists(site, monkeypatch):
    now = site.now()
    for hours in range(1, 6):
        site.show_at(now - hours * HOUR, "ann", [f"{hours}h"])
    site.show("ann", ["unwritten"])

    def ignored(days):
        found = site.run(site.one.ignored(["ann", "bob"], days))
        assert found["bob"] == set()
        return found["ann"] - {"unwritten"} if "unwritten" in found["ann"] else None

    assert ignored(2.5 / 24) == {"1h", "2h"}
    monkeypatch.setattr(impressions, "RECENT_LISTS", 4)
    assert ignored(1) == {"1h", "2h", "3h", "4h"}
    monkeypatch.setattr(impressions, "RECENT_PLACES", 3)
    assert ignored(1) == {"1h", "2h", "3h"}


def test_any_order_of_work_gives_the_counts_of_a_plain_reference(site):
    draw, items = random.Random(0), ["a", "A", "a|b", "b", "%7C", "|", '"', "é\n"]
    lists, unshown, clicks = [], set(), []
    for _ in range(250):
        user, step = draw.choice("uvw"), draw.random()
        if step < 0.4 or not lists:
            shown, placement = draw.sample(items, draw.randint(0, 3)), draw.choice("pq")
            list_id = site.show(user, shown, placement, draw.choice((site.one, site.two)))
            lists.append((list_id, user, shown, placement))
        elif step < 0.8:
            item = draw.choice(items)
            site.act(user, item)
            clicks.append([each for each in lists if each[1] == user and item in each[2]])
        elif step < 0.9:
            unshown.add(list_id := draw.choice(lists)[0])
            site.write(results_queue.queue_not_shown, list_id)
        else:
            site.run(draw.choice((site.one, site.two)).follow())
    seen = partial(filter, lambda each: each[0] not in unshown)
    credited = Counter(each[3] for earlier in clicks for each in list(seen(earlier))[-1:])
    rows = site.results().by_placement
    assert {row.placement: row.events["click"] for row in rows} == credited
    assert {row.placement: row.lists for row in rows} == Counter(e[3] for e in seen(lists))


@given(st.lists(st.text("ab|%7C25", min_size=1), max_size=4), st.text("ab|%7C25", min_size=1))
def test_packed_items_come_back_whole_and_are_found_exactly(item_ids, sought):
    packed = impressions.pack(item_ids)
    assert impressions.unpack(packed) == item_ids
    assert (impressions.pack([sought]) in packed) == (sought in item_ids)


@pytest.mark.parametrize("size", [0, 1, item_samples.SIZE - 1, 200_000])
def test_distinct_items_are_exact_when_few_and_close_when_many(size):
    def sample(numbers, sign=1):
        return item_samples.sample_of(Counter(map(str, numbers)), sign)

    error = 0.05 if size > item_samples.SIZE else 0
    merged = item_samples.merge([sample(range(size // 3, size)), sample(range(size // 2))])
    assert item_samples.distinct_items(merged) == pytest.approx(size, rel=error, abs=0)
    less = item_samples.merge([merged, sample(range(size // 2), sign=-1)])
    assert item_samples.distinct_items(less) == pytest.approx(size - size // 3, rel=error, abs=0)
