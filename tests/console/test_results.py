"""The Results and Experiments pages, over traffic that goes through the API."""

from itertools import batched

from playwright.sync_api import expect

from console.steps import (
    ADMIN_KEY,
    API_KEY,
    PHONE,
    ask_again,
    assert_fits_a_phone,
    card,
    choose,
    confirm,
    enter,
    figures,
    go,
    listed,
    no_longer_sees,
    pick,
    post,
    press,
    sees,
)
from siren_service.limits import USERS_PER_CALL
from siren_service.settings import load_settings
from siren_service.store.daily_totals import mark_simulated
from siren_service.store.database import open_database
from support.servers import wait_until

USERS = [str(number) for number in range(1, 801)]


def show_lists(site, users, **options):
    bodies = ({"user_ids": some} | options for some in batched(users, USERS_PER_CALL, strict=False))
    return [each for body in bodies for each in post(site, "/recommendations/batch", body)["lists"]]


def buy(site, lists, position=1):
    purchases = [
        {
            "user_id": shown["user_id"],
            "item_id": shown["items"][position - 1]["item_id"],
            "event": "purchase",
            "value": 10,
        }
        for shown in lists
    ]
    post(site, "/events", purchases)


def test_results_are_charted_and_the_consoles_own_lists_never_count(site, visit):
    def total():
        return site.http.get("/results").json()["total"]

    site.http.put("/placements/mail", json={"k": 3}).raise_for_status()
    before = total()["lists"]
    page = visit(site, ADMIN_KEY, **PHONE)
    pick(page, "7")
    page.locator("#list .like").first.click()
    assert listed(page)
    go(page, "Placements")
    sees(page, "Preview for user 7")
    assert listed(page)

    lists = show_lists(site, USERS[:20], placement="mail")
    buy(site, lists[:5], position=2)
    wait_until(lambda: total()["events"].get("purchase"))
    assert total()["lists"] == before + 20

    go(page, "Results")
    expect(card(page, "By placement").locator("li", has_text="mail")).to_contain_text("25 per 100")
    choose(page, "Placement", "mail")
    expect(page.locator(".value")).to_contain_text(["20", "5", "50"])
    assert figures(page, "By position") == [["1", "0%"], ["2", "25%"], ["3", "0%"]]
    expect(card(page, "By model")).to_contain_text(lists[0]["model_version"])
    choose(page, "Measure", "Credited value")
    choose(page, "Period", "Last 7 days")
    expect(card(page, "By day").locator("tbody tr")).to_have_count(7)
    assert sum(int(value) for _, value in figures(page, "By day")) == 50
    no_longer_sees(page, "Simulated")
    with open_database(load_settings(home=site.home)) as database, database.write() as connection:
        mark_simulated(connection)
    ask_again(page)
    sees(page, "Simulated traffic")
    assert_fits_a_phone(page)
    site.http.delete("/placements/mail").raise_for_status()


def test_an_experiment_is_created_watched_stopped_and_its_winner_adopted(site, visit):
    def standing():
        return site.http.get("/experiments/hold-out").json()

    site.http.put("/placements/front", json={"k": 2}).raise_for_status()
    page = visit(site, API_KEY, "experiments", **PHONE)
    press(page, "New experiment")
    enter(page, "Key", ADMIN_KEY)
    page.get_by_label("Name").first.fill("hold-out")
    choose(page, "On", "front")
    options = page.get_by_label("Training options").last
    options.fill("live.epoch=3")
    press(page, "Start")
    sees(page, "Starting the experiment failed: arms.1.options")
    assert_fits_a_phone(page)
    options.fill("")
    press(page, "Start")
    experiment = card(page, "hold-out")
    expect(experiment).to_contain_text("too early to tell")
    no_longer_sees(page, "failed")

    lists = show_lists(site, USERS, placement="front")
    buy(site, [shown for shown in lists if shown["arm"] == "trending"][::2])
    buy(site, [shown for shown in lists if shown["arm"] == "personal"][::10])
    wait_until(lambda: standing()["winner"] and all(arm["converted"] for arm in standing()["arms"]))
    ask_again(page)
    control, other = experiment.locator(".arm").all()
    expect(control).to_contain_text("Winner")
    expect(control).to_contain_text(f"{standing()['arms'][0]['users']} users")
    expect(other.locator(".interval")).to_have_class("interval bad")
    assert_fits_a_phone(page)

    confirm(page, "Stop")
    expect(experiment).to_contain_text("Stopped")
    confirm(page, "Adopt the winner", "Adopt")
    expect(control).to_contain_text("Adopted")
    assert site.http.get("/placements/front").json()["options"]["source"] == "trending"
    confirm(page, "Delete")
    sees(page, "No experiments yet")
    site.http.delete("/placements/front").raise_for_status()
