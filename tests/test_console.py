"""The console in headless Chromium, against `siren serve` on the generated sample."""

import re
from dataclasses import replace

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from siren_service.settings import load_settings
from siren_service.store import runs
from siren_service.store.database import open_database
from support.camps import train_once
from support.servers import require
from support.service import Api, ids, retrain, siren, store_ratings

API_KEY, ADMIN_KEY = "the-api-key", "the-admin-key"
MARKUP = '<img src=x onerror="document.title=1"><b>&amp;</b>' + "W" * 150
ODD_USER = "<i>a/b?c#d 100%é"
PHONE = {"viewport": {"width": 320, "height": 640}, "color_scheme": "dark"}
NO_NETWORK = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-gpu", "--disable-quic", "--no-first-run", *NO_NETWORK]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"), args=flags)


@pytest.fixture(scope="module")
def shop(browser, tmp_path_factory):
    home = tmp_path_factory.mktemp("shop")
    siren("sample", home)
    siren("import", home / "ratings.csv", "--items", home / "items.csv", home=home)
    store_ratings([{"user_id": ODD_USER, "item_id": "1", "rating": 5}], home=home)
    with Api(home=home, api_key=API_KEY, admin_key=ADMIN_KEY) as api:
        api.home, api.version = home, retrain(home=home).version
        api.client.put_items([{"item_id": "1", "title": MARKUP, "categories": [MARKUP]}])
        yield api


@pytest.fixture
def site(shop):
    """The shop, serving its first model whatever an earlier test published."""
    shop.http.post(f"/models/{shop.version}/activate").raise_for_status()
    shop.http.post("/models/release").raise_for_status()
    shop.wait_for_model(shop.version)
    return shop


@pytest.fixture
def visit(browser):
    """Opens the console. A script error, a blocked load or an outside request fails the test."""
    pages, faults = [], []

    def open_console(api, key=None, **options):
        def check(request):
            if not request.url.startswith(f"{api.url}/") or (key and key in request.url):
                faults.append(request.url)

        pages.append(page := browser.new_page(reduced_motion="reduce", **options))
        page.on("request", check)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda log: "status of 4" in log.text or faults.append(log.text))
        page.goto(api.url)
        if key:
            enter(page, "Key", key)
            expect(page.locator("#list li")).to_have_count(10)
        return page

    yield open_console
    for page in pages:
        page.close()
    assert not faults


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def confirm(page, name, verb=None):
    press(page, name)
    press(page.get_by_role("dialog"), verb or name)


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def pick(page, user):
    enter(page, "Find a user by id", user)
    expect(page.locator("#list-title")).to_have_text(f"For user {user}")
    expect(page.get_by_role("heading", name="Already rated")).to_be_visible()


def listed(page):
    expect(page.locator("#list")).to_have_attribute("aria-busy", "false")
    return page.locator("#list li").evaluate_all("rows => rows.map(row => row.dataset.item)")


def test_the_page_needs_no_key_and_serves_only_its_own_files(site):
    page = httpx.get(site.url, follow_redirects=True)
    assert (page.status_code, page.url.path) == (200, "/console")
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    assert page.headers["x-content-type-options"] == "nosniff"
    for name in ("__init__.py", "..%2Fsettings.py", "missing.js"):
        assert site.http.get(f"/console/{name}").status_code == 404
    assert not {"/", "/console"} & set(site.http.get("/openapi.json").json()["paths"])


def test_keys_are_asked_for_and_kept_only_in_the_tab(site, visit):
    page = visit(site)
    enter(page, "Key", "wrong-é→")
    expect(page.get_by_text("That key is not valid.")).to_be_visible()
    enter(page, "Key", API_KEY)
    expect(page.locator("#list li")).to_have_count(10)
    go(page, "Models")
    enter(page, "Key", API_KEY)
    expect(page.get_by_text("That is not the admin key.")).to_be_visible()
    enter(page, "Key", ADMIN_KEY)
    expect(page.get_by_role("heading", name="Training curve")).to_be_visible()
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    press(page, "Forget key")
    expect(page.get_by_role("heading", name="Enter the admin key")).to_be_visible()


def test_a_visitors_likes_and_dislikes_steer_the_list_with_reasons(site, visit):
    page = visit(site, API_KEY)
    expect(page.locator("#source")).to_have_text("Trending")
    page.get_by_label("Search titles").fill("espresso machine")
    page.locator("#found .like").first.click()
    expect(page.locator("#source")).to_have_text("Personal")
    coffee = page.locator("#list .categories", has_text="Coffee")
    assert coffee.count() >= 7
    expect(page.locator(".because").first).to_have_text(re.compile("you liked .*Espresso Machine"))
    plain = listed(page)
    page.get_by_label("Diversity").fill("1")
    assert listed(page) != plain
    page.get_by_label("Diversity").fill("0")
    page.locator("#found .dislike").first.click()
    assert len(listed(page)) == 10
    assert coffee.count() <= 2
    page.get_by_label("Category").select_option("Garden")
    expect(page.locator("#list .categories", has_text="Garden")).to_have_count(10)


def test_a_trial_gives_the_list_of_a_real_rating_and_stores_nothing(site, visit):
    before = site.http.get("/overview").json()
    stored = site.http.get("/users/7/ratings").json()["ratings"]
    page = visit(site, API_KEY)
    # Pages of 20 stand in for a user with more ratings than one page holds.
    page.route(
        "**/ratings?*",
        lambda route: route.continue_(url=re.sub(r"limit=\d+", "limit=20", route.request.url)),
    )
    pick(page, "7")
    expect(page.get_by_text(f"{len(stored)} ratings")).to_be_visible()
    real = listed(page)
    assert len(stored) > 20
    assert real == ids(site.http.get("/users/7/recommendations?k=10").json())
    page.locator("#list .dislike").first.click()
    ratings = [{key: r[key] for key in ("item_id", "rating", "timestamp")} for r in stored]
    asked = {"k": 10, "ratings": [*ratings, {"item_id": real[0], "rating": 1}]}
    assert listed(page) == ids(site.http.post("/recommendations", json=asked).json())
    press(page, "Clear")
    assert listed(page) == real
    assert site.http.get("/overview").json() == before


def test_a_late_answer_does_not_replace_a_newer_one(site, visit):
    page, held = visit(site, API_KEY), []
    page.route("**/trending", lambda route: held.append(route), times=1)
    with page.expect_request("**/trending"):
        page.get_by_label("Category").select_option("Garden")
    page.get_by_label("Category").select_option("Music")
    newer = listed(page)
    held[0].continue_()
    page.wait_for_timeout(300)
    assert listed(page) == newer
    expect(page.locator("#list .categories", has_text="Music")).to_have_count(10)


def test_titles_and_ids_stay_text_and_every_page_fits_a_phone(site, visit):
    page = visit(site, ADMIN_KEY, **PHONE)
    page.get_by_label("Category").select_option(MARKUP)
    expect(page.locator("#list .title")).to_have_text([MARKUP])
    page.get_by_label("Category").select_option("")
    pick(page, ODD_USER)
    page.get_by_label("Search titles").fill("<img")
    expect(page.locator("#found .name")).to_have_text(MARKUP)
    expect(page.locator("#ratings .name")).to_have_text(MARKUP)
    expect(page.locator(".because bdi").first).to_have_text(MARKUP)
    assert page.locator("main :is(img, b, i)").count() == 0
    for name, last in (("Explore", "Trying out"), ("Models", "History"), ("Overview", "over time")):
        go(page, name)
        expect(page.get_by_role("heading", name=last)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_the_keyboard_alone_rates_and_keeps_its_place(site, visit):
    page = visit(site, API_KEY)

    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#list .like")
    for key in ("Enter", "Space"):
        top = listed(page)[0]
        page.keyboard.press(key)
        assert top not in listed(page)
        expect(page.locator("#list .like").first).to_be_focused()
    tab_to("#ratings .like")
    page.keyboard.press("Enter")
    expect(page.locator("#ratings li")).to_have_count(1)


def test_models_are_retrained_rolled_back_released_and_activated(site, visit):
    def collapsed(*arguments, **options):
        fitted = train_once(*arguments, **options)
        return replace(fitted, user_vectors=0 * fitted.user_vectors + fitted.user_vectors[0])

    second = retrain(force=True, home=site.home).version
    refused = retrain(force=True, home=site.home, trainer=collapsed).version
    page = visit(site, ADMIN_KEY)
    go(page, "Models")
    expect(page.get_by_text("Refused: it has collapsed")).to_be_visible()
    expect(page.locator(".run").first).to_contain_text(re.compile(r"\d\.\d\d× trending"))
    confirm(page, "Roll back", "Cancel")
    assert site.http.get("/models").json()["active"] == second
    confirm(page, "Retrain", "Start training")
    expect(page.get_by_text("Skipped: ratings and settings are unchanged")).to_be_visible()
    confirm(page, "Roll back")
    expect(page.get_by_text("The active model is held")).to_be_visible()
    assert site.http.get("/models").json()["active"] == site.version
    confirm(page, "Release")
    expect(page.get_by_text("The active model is held")).to_be_hidden()
    page.locator(".run", has_text="Refused").click()
    confirm(page, "Activate")
    site.wait_for_model(refused)


def test_the_paper_recipe_says_that_it_cannot_react(site, visit):
    def stored_vectors_only(ratings, *_, **__):
        return replace(train_once(ratings, load_settings().training()), encoder={})

    site.wait_for_model(
        retrain(home=site.home, recipe="paper", trainer=stored_vectors_only).version
    )
    page = visit(site, API_KEY)
    pick(page, "7")
    expect(page.get_by_text("cannot react to new ratings or give reasons")).to_be_visible()
    before = listed(page)
    page.locator("#list .like").first.click()
    assert listed(page)[:9] == before[1:]


def test_an_empty_store_says_what_to_do_and_fills_with_any_ratings(visit, tmp_path):
    with Api() as api:
        page = visit(api)
        expect(page.locator("#list")).to_contain_text("siren import")
        with open_database(load_settings()) as database:
            with database.write() as connection:
                version = runs.start_run(connection, trigger="command", recipe="live")
            go(page, "Models")
            expect(page.get_by_role("progressbar")).to_be_visible()
            with database.write() as connection:
                runs.update_run(connection, version, outcome="failed", reason="no ratings")
        expect(page.get_by_text("Failed: no ratings.")).to_be_visible()

        undated = tmp_path / "undated.csv"
        rows = (f"u{n % 9},i{n},{n / 10 - 10:.1f}\n" for n in range(201))
        undated.write_text("user_id,item_id,rating\n" + "".join(rows))
        siren("import", undated)
        go(page, "Overview")
        expect(page.get_by_text("These ratings have no dates")).to_be_visible()
        expect(page.get_by_text("The last retrain failed")).to_be_visible()
        expect(page.get_by_text("Like above 0")).to_be_visible()
        assert (page.locator(".bar.bad").count(), page.locator(".bar.good").count()) == (11, 10)

        dated = [
            {"user_id": "u", "item_id": year, "rating": 1, "timestamp": f"{year}-06-01T00:00Z"}
            for year in (2001, 2020)
        ]
        api.http.post("/ratings", json=dated).raise_for_status()
        press(page, "Count again")
        expect(page.get_by_text("By quarter, without 201 undated")).to_be_visible()
        go(page, "Explore")
        expect(page.get_by_text("There is no model yet")).to_be_visible()
        page.close()
