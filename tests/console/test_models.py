"""The Models page, on a small store whose models are quick to make."""

import re
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from console.steps import (
    PHONE,
    assert_fits_a_phone,
    card,
    confirm,
    listed,
    no_longer_sees,
    pick,
    post,
    press,
    sees,
)
from siren_service.settings import load_settings
from siren_service.store import runs
from siren_service.store.database import open_database
from support.camps import train_once
from support.retraining import let_time_pass
from support.service import Api, retrain, trained_camps

HELD = "The active model is held"


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    home = tmp_path_factory.mktemp("camps")
    trained_camps(home=home)
    with Api(home=home) as api:
        api.home = home
        yield api


@pytest.fixture
def camps(server):
    """The server, with a new model in service and no hold."""
    post(server, "/models/release")
    server.first = publish(server)
    return server


def publish(api, **options):
    run = retrain(force=True, home=api.home, **options)
    assert run.outcome == "published", run.reason
    api.wait_for_model(run.version)
    return run.version


def active(api):
    return api.http.get("/models").json()["active"]


def collapsed(*arguments, **options):
    fitted = train_once(*arguments, **options)
    return replace(fitted, user_vectors=0 * fitted.user_vectors + fitted.user_vectors[0])


def test_a_rollback_names_its_target_and_goes_nowhere_else(camps, visit):
    second, third = publish(camps), publish(camps)
    page = visit(camps, name="models")
    dialog = page.get_by_role("dialog")
    expect(page.locator(".run").first).to_contain_text(re.compile(r"\d\.\d\d. trending"))
    confirm(page, "Roll back", "Cancel")
    assert active(camps) == third

    press(page, "Roll back")
    expect(dialog).to_contain_text(second)
    post(camps, "/models/rollback")  # another administrator is quicker
    press(dialog, "Roll back")
    sees(page, "Rolling back failed")
    assert active(camps) == second

    press(page, "Roll back")
    expect(dialog).to_contain_text(camps.first)
    press(dialog, "Roll back")
    no_longer_sees(page, "Rolling back")
    assert active(camps) == camps.first
    sees(page, HELD)
    confirm(page, "Release")
    no_longer_sees(page, HELD)


def test_other_pages_follow_a_swap_a_hold_and_its_release(camps, visit):
    page = visit(camps, name="overview", quick_polls=True)
    expect(card(page, "Health")).to_contain_text(camps.first)
    second = publish(camps)
    expect(card(page, "Health")).to_contain_text(second)
    post(camps, "/models/rollback")
    sees(page, "holding the active model")
    post(camps, "/models/release")  # which changes nothing that the health poll sees
    no_longer_sees(page, "holding the active model")


def test_activating_says_that_it_ends_a_hold_and_overrules_the_gate(camps, visit):
    publish(camps)
    post(camps, "/models/rollback")
    refused = retrain(force=True, home=camps.home, trainer=collapsed).version
    page = visit(camps, name="models", quick_polls=True, **PHONE)
    sees(page, "Refused: ")
    press(page, "Activate")
    expect(page.get_by_role("dialog")).to_contain_text("This ends the hold")
    assert_fits_a_phone(page)
    press(page.get_by_role("dialog"), "Activate")
    sees(page, "Overruled: ")
    no_longer_sees(page, HELD)
    camps.wait_for_model(refused)
    expect(page.locator(".run").first.locator(".badge")).to_have_text(["Overruled", "Active"])
    assert_fits_a_phone(page)


def test_the_active_model_stays_on_the_page_and_its_figures_are_explained(camps, visit):
    for _ in range(26):
        assert retrain(home=camps.home).outcome == "skipped"
    page = visit(camps, name="models")
    expect(page.locator(".run", has_text="Active")).to_have_count(1)
    sees(page, camps.first)
    sees(page, "The curve differs from the figure above")
    by_time = camps.http.get("/models").json()["active_run"]["validation"]["by_time"]
    sees(page, "a replay of the next item" if by_time else "hidden at random")


def test_a_retrain_shows_at_once_that_it_is_starting(camps, visit):
    page, held = visit(camps, name="models"), []
    page.route("**/retrain", lambda route: held.append(route))
    with page.expect_request("**/retrain"):
        confirm(page, "Retrain", "Start training")
    expect(page.get_by_role("progressbar", name="Starting the retrain")).to_be_visible()
    held[0].continue_()
    sees(page, "Skipped: ")
    expect(page.get_by_role("progressbar")).to_have_count(0)


def test_a_run_whose_process_died_is_shown_as_failed(camps, visit):
    page = visit(camps, name="models", quick_polls=True)
    sees(page, "Published: ")
    with (
        open_database(load_settings(home=camps.home)) as database,
        database.exclusive(runs.RETRAIN_LOCK),
    ):
        with database.write() as connection:
            runs.start_run(connection, trigger="command", recipe="live")
        expect(page.get_by_role("progressbar", name="Training")).to_be_visible()
    sees(page, "Failed: its process was killed")
    sees(page, "The last retrain failed")
    expect(page.get_by_role("progressbar")).to_have_count(0)


def test_an_active_model_that_cannot_load_is_not_called_healthy(camps, visit):
    camps.stop()
    lost = retrain(force=True, home=camps.home).version
    shutil.rmtree(camps.home / "models" / lost)
    with open_database(load_settings(home=camps.home)) as database:
        let_time_pass(database, seconds=10)  # a swap is given a few seconds
    camps.start()
    page = visit(camps, name="models")
    expect(page.locator(".run .badge").first).to_have_text("Active, not loaded")
    sees(page, "Still serving")
    sees(page, f"{lost} has not loaded, and {camps.first} serves")
    expect(page.locator("#health")).to_have_text("Model not loaded")


def test_the_paper_recipe_says_that_it_cannot_react(camps, visit):
    def stored_vectors_only(ratings, *_, **__):
        return replace(train_once(ratings, load_settings().training()), live=None, weights={})

    page = visit(camps, quick_polls=True)
    pick(page, "a-7")
    sees(page, "Because you liked")
    publish(camps, recipe="paper", trainer=stored_vectors_only)
    sees(page, "cannot react to new ratings or give reasons")
    no_longer_sees(page, "Because you liked")
    before = listed(page)
    page.locator("#list .like").first.click()
    assert listed(page)[:9] == before[1:]
