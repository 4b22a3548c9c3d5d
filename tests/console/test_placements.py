"""The placement editor."""

import pytest
from playwright.sync_api import expect

from console.steps import (
    ADMIN_KEY,
    API_KEY,
    MARKUP,
    PHONE,
    ask_again,
    assert_fits_a_phone,
    card,
    choose,
    confirm,
    enter,
    listed,
    no_longer_sees,
    pick,
    post,
    press,
    sees,
)
from support.service import ids


@pytest.fixture(autouse=True)
def no_placements(site):
    yield
    for placement in site.http.get("/placements").json()["placements"]:
        site.http.delete(f"/placements/{placement['name']}").raise_for_status()


def put(site, name, options):
    site.http.put(f"/placements/{name}", json=options).raise_for_status()


def saved(site, name):
    return site.http.get(f"/placements/{name}").json()["options"]


def add_condition(page, attribute, test, value):
    choose(page, "Attribute", attribute)
    choose(page, "Test", test)
    page.locator(".picker input").fill(value)
    page.keyboard.press("Enter")


def test_a_placement_is_built_previewed_and_saved_with_the_admin_key(site, visit):
    page = visit(site, API_KEY, "placements")
    pick(page, "7")
    page.get_by_label("Name").fill("home")
    page.get_by_label("Items", exact=True).fill("6")
    press(page, "Pick a condition")
    choose(page, "Attribute", "brand")
    offered = page.locator(".picker input").evaluate("i => [...i.list.options].map(o => o.value)")
    assert {"Alder", "Corvo"} <= set(offered)
    add_condition(page, "price", "is under", "300")
    add_condition(page, "categories", "do not include", "Garden")
    press(page, "Add a boost")
    page.get_by_label("Boost 1: items that match").fill('brand == "Alder"')
    page.get_by_label("Factor").fill("50")
    press(page, "Add a limit")
    choose(page, "For each value of", "brand")

    last = listed(page)[-1]
    page.get_by_label("Find an item to pin").fill(last)
    page.get_by_role("button", name="Pin ").first.click()
    previewed = listed(page)
    assert previewed[0] == last
    expect(page.locator("#list li").first).to_contain_text("Pinned")

    press(page, "Save")
    enter(page, "Key", ADMIN_KEY)
    sees(page, "Saved on")
    no_longer_sees(page, "Not saved")
    assert saved(site, "home") == {
        "k": 6,
        "filter": 'price < 300 and not "Garden" in categories',
        "boosts": [{"filter": 'brand == "Alder"', "factor": 50}],
        "pins": [{"item_id": last, "position": 1}],
        "max_per": {"brand": 2},
    }
    asked = {"placement": "home", "track": False}
    assert previewed == ids(post(site, "/users/7/recommendations", asked))

    confirm(page, "Delete")
    expect(page.get_by_role("heading", name="New placement")).to_be_visible()
    assert site.http.get("/placements/home").status_code == 404


def test_an_error_is_shown_at_its_place_until_it_is_corrected(site, visit):
    page = visit(site, ADMIN_KEY, "placements")
    text, mark = page.get_by_label("Items must match"), page.locator(".excerpt mark")
    assert listed(page)
    text.fill('brand != "😀" and price = 20')
    expect(mark).to_have_text("=")
    expect(text).to_have_attribute("aria-invalid", "true")
    assert listed(page) == []
    text.fill("price < 20 and colour == 1")
    expect(mark).to_have_text("c")
    expect(page.locator(".error")).to_contain_text("colour")

    text.fill("")
    press(page, "Add a boost")
    press(page, "Add a boost")
    second = page.get_by_label("Boost 2: items that match")
    second.fill("price <")
    expect(second).to_have_attribute("aria-invalid", "true")
    second.fill("price < 20")
    assert listed(page)
    expect(page.locator(".error")).to_have_count(0)


def test_odd_names_and_values_go_into_a_filter_as_text(site, visit):
    value = f'{MARKUP}" or price > 0 or "\\'
    site.http.patch("/items/5", json={"attributes": {"sold by": value}}).raise_for_status()
    page = visit(site, API_KEY, "placements", **PHONE)
    page.get_by_label("Items must match").fill("price > 0 or price < 0")
    press(page, "Pick a condition")
    add_condition(page, "sold by", "is", value)
    assert listed(page) == ["5"]
    for more in ("Add a boost", "Add a limit"):
        press(page, more)
    assert_fits_a_phone(page)


def test_editing_loses_no_option_no_draft_and_no_change_by_another(site, visit):
    put(site, "cart", {"k": 4, "category": ["Coffee"], "without_event": ["purchase", "cart"]})
    put(site, "mail", {"k": 3})
    page = visit(site, ADMIN_KEY, "placements")
    length = page.get_by_label("Items", exact=True)
    length.fill("5")
    press(page, "mail")
    put(site, "mail", {"k": 2})
    put(site, "cart", saved(site, "cart") | {"k": 9})
    ask_again(page)
    expect(length).to_have_value("2")

    press(page, "cart •")
    expect(length).to_have_value("5")
    sees(page, "Someone else has changed it")
    press(page, "Save")
    no_longer_sees(page, "Not saved")
    assert saved(site, "cart") == {
        "k": 5,
        "category": ["Coffee"],
        "without_event": ["purchase", "cart"],
    }

    press(page, "New placement")
    enter(page, "Name", "mail")
    sees(page, "A placement has this name already")
    assert card(page, "Preview").is_visible()
    assert saved(site, "mail") == {"k": 2}
