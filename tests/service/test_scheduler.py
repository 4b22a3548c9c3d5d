import shutil
from datetime import datetime
from unittest import mock
from zoneinfo import ZoneInfo

import pytest

from siren_model.data.scale import Scale
from siren_model.errors import InputError, NotEnoughRatings
from siren_service.cli import main
from siren_service.retrain import job
from siren_service.retrain.scheduler import Scheduler
from siren_service.settings import load_settings
from siren_service.store import runs
from siren_service.store.accounts import erase_user
from siren_service.store.catalogue import edit_items
from siren_service.store.events import Event, post_events
from siren_service.store.state import store_scale
from siren_service.store.status import read_status
from support.camps import ITEMS, camp_ratings, train_once
from support.retraining import let_time_pass
from support.service import retrain, store_ratings, trained_camps

pytestmark = pytest.mark.usefixtures("small_models")


def scheduler(database, **settings):
    return Scheduler(
        database, load_settings(**{"cron": "0 0 1 1 *", "settle_seconds": 0} | settings)
    )


def outcomes(database):
    with database.read() as connection:
        return [run.outcome for run in runs.find_runs(connection)]


def newcomers(count, start=0):
    return [{"user_id": f"n{n}", "item_id": "a1", "rating": 5} for n in range(start, start + count)]


def test_it_waits_for_ratings_then_trains_once(database):
    assert scheduler(database).trigger() is None
    store_ratings(camp_ratings())
    assert scheduler(database).trigger() == "no model"
    retrain()
    assert scheduler(database).trigger() is None


def test_runs_missed_in_downtime_are_caught_up_once(database):
    trained_camps()
    let_time_pass(database, days=3)
    assert scheduler(database, cron="0 3 * * *").trigger() == "schedule"
    assert retrain().outcome == "skipped"
    assert scheduler(database, cron="0 3 * * *").trigger() is None


def test_a_lost_bundle_or_a_corrected_scale_is_retrained_early(database, home):
    trained_camps()
    shutil.rmtree(home / "models")
    assert scheduler(database).trigger() == "no model"
    with database.write() as connection:
        store_scale(connection, Scale(1, 5, 2.5))
    assert scheduler(database).trigger() == "new scale"


def test_large_growth_is_retrained_once_writes_have_settled(database):
    trained_camps()
    store_ratings(newcomers(100))
    assert scheduler(database).trigger() is None
    patient = scheduler(database, settle_seconds=60)
    for start in (100, 1100):
        store_ratings(newcomers(1000, start))
        assert patient.trigger() is None
    assert scheduler(database).trigger() == "growth"


def test_a_killed_run_is_retried_and_a_live_one_left_alone(database):
    trained_camps()
    with database.exclusive(runs.RETRAIN_LOCK):
        with database.write() as connection:
            runs.start_run(connection, trigger="command", recipe="live")
        assert scheduler(database).trigger() is None
        assert outcomes(database)[0] == "running"
    assert scheduler(database).trigger() is None
    assert outcomes(database)[0] == "failed"
    let_time_pass(database, minutes=2)
    assert scheduler(database).trigger() == "retry"


def test_the_wait_doubles_with_each_killed_run_however_much_is_written(database):
    store_ratings(camp_ratings())
    for minutes in (2, 4, 8):
        with database.write() as connection:
            runs.start_run(connection, trigger="no model", recipe="live")
        store_ratings(newcomers(10, start=10 * minutes))
        assert scheduler(database).trigger() is None
        let_time_pass(database, minutes=minutes - 1)
        assert scheduler(database).trigger() is None
        let_time_pass(database, minutes=1)
        assert scheduler(database).trigger() == "no model"


def test_a_site_that_had_too_little_trains_as_soon_as_it_has_more(database):
    store_ratings(camp_ratings()[:1])
    with pytest.raises(NotEnoughRatings):
        retrain(scale="1:5")
    assert scheduler(database, scale="1:5").trigger() is None
    store_ratings(camp_ratings())
    assert scheduler(database, scale="1:5").trigger() == "no model"


def test_a_site_with_only_events_trains_by_itself_and_again_as_they_grow(database, capsys):
    def send(ratings, like, dislike="skip"):
        kinds = {5: like, 1: dislike}
        with database.write() as connection:
            post_events(
                connection, [Event(r["user_id"], r["item_id"], kinds[r["rating"]]) for r in ratings]
            )

    send(camp_ratings(), "view")
    assert scheduler(database).trigger() == "no model"
    with mock.patch.object(job, "train_in_child", train_once):
        assert main(["train"]) == 0
    said = capsys.readouterr().out
    assert f"on {len(camp_ratings()):,} events by" in said
    assert "rating" not in said
    assert (scheduler(database).trigger(), retrain().outcome) == (None, "skipped")
    send(camp_ratings()[:1000], "purchase")
    assert scheduler(database).trigger() == "growth"


def test_erasing_a_user_takes_nothing_from_the_growth(database):
    trained_camps()
    store_ratings(newcomers(600))
    with database.write() as connection:
        for number in range(30):
            erase_user(connection, f"a-{number}")
        assert read_status(connection).new_ratings >= 600
    assert scheduler(database).trigger() == "growth"


def test_new_text_is_retrained_and_new_prices_are_not(database):
    def edit(count, **fields):
        with database.write() as connection:
            edit_items(connection, [{"item_id": item} | fields for item in ITEMS["a"][:count]])

    trained_camps()
    edit(30, attributes={"price": 5})
    assert (scheduler(database).trigger(), retrain().outcome) == (None, "skipped")
    edit(2, title="Tent")
    assert scheduler(database).trigger() is None
    edit(30, title="Tent")
    assert (scheduler(database).trigger(), retrain().outcome) == ("new text", "published")
    assert scheduler(database).trigger() is None


def test_an_hour_that_happens_twice_fires_once():
    berlin = scheduler(None, cron="30 2 * * *", timezone="Europe/Berlin")
    eve = datetime(2026, 10, 24, 12, tzinfo=ZoneInfo("Europe/Berlin"))
    first = berlin.next_after(eve.timestamp())
    assert (first.day, berlin.next_after(first.timestamp() + 1).day) == (25, 26)


@pytest.mark.parametrize("cron", ["daily", "61 * * * *", "0 0 30 2 *"])
def test_a_bad_schedule_is_named(cron):
    with pytest.raises(InputError, match="not valid"):
        scheduler(None, cron=cron)
