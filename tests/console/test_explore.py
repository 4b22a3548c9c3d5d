"""The Explore page."""

import re

import pytest
from playwright.sync_api import expect

from console.steps import (
    API_KEY,
    MARKUP,
    PHONE,
    assert_fits_a_phone,
    button,
    choose,
    confirm,
    enter,
    listed,
    no_longer_sees,
    pick,
    post,
    press,
    sees,
    try_event,
)
from support.service import ids, siren

UNTRACKED = {"k": 10, "track": False}


def find(page, words):
    page.get_by_label("Search titles").fill(words)
    return page.locator("#found li").first


def trials(page):
    return page.get_by_role("list", name="Trials").locator("li")


def test_a_visitors_likes_and_dislikes_steer_the_list_with_reasons(site, visit):
    page = visit(site, API_KEY)
    expect(page.locator("#source")).to_have_text("Trending")
    machine = find(page, "machine ESPRESSO")
    machine.locator(".like").click()
    expect(page.locator("#source")).to_have_text("Personal")
    coffee = page.locator("#list .categories", has_text="Coffee")
    assert coffee.count() >= 6
    expect(page.locator(".because").first).to_have_text(re.compile("you liked .*Espresso Machine"))
    plain = listed(page)
    page.get_by_label("Diversity").fill("1")
    assert listed(page) != plain
    page.get_by_label("Diversity").fill("0")
    machine.locator(".dislike").click()
    assert len(listed(page)) == 10
    assert coffee.count() <= 2
    choose(page, "Category", "Garden")
    expect(page.locator("#list .categories", has_text="Garden")).to_have_count(10)


def test_a_trial_gives_the_list_of_a_real_rating_and_stores_nothing(site, visit, tmp_path):
    """The stored ratings are undated, so they count as old on the server."""
    rows = "".join(f"undated,{item},{2 + item % 7 / 2}\n" for item in range(1, 60, 2))
    (tmp_path / "undated.csv").write_text(f"user_id,item_id,rating\n{rows}")
    siren("import", tmp_path / "undated.csv", home=site.home)

    def real_list():
        return ids(post(site, "/users/undated/recommendations", UNTRACKED))

    def stored():
        counts = site.http.get("/overview").json()
        return counts["ratings"], counts["events"]

    before, page = stored(), visit(site, API_KEY)
    # Pages of 20 stand in for a user with more ratings than one page holds.
    page.route(
        "**/ratings?*",
        lambda route: route.continue_(url=re.sub(r"limit=\d+", "limit=20", route.request.url)),
    )
    pick(page, "undated")
    sees(page, "30 ratings")
    first = listed(page)
    assert first == real_list()
    page.locator("#list .dislike").first.click()
    tried = listed(page)
    press(page, "Clear")
    assert listed(page) == first
    assert stored() == before
    post(site, "/ratings", {"user_id": "undated", "item_id": first[0], "rating": 1})
    assert tried == real_list()


def test_middling_stars_are_neutral(site, visit):
    tones = {2: "bad", 3: "plain", 3.5: "plain", 4: "good"}
    ratings = [{"user_id": "mild", "item_id": n + 1, "rating": r} for n, r in enumerate(tones)]
    post(site, "/ratings", ratings)
    page = visit(site, API_KEY)
    pick(page, "mild")
    for rating, tone in tones.items():
        expect(page.get_by_text(f"Rated {rating}", exact=True)).to_have_class(f"badge {tone}")


def test_a_double_click_rates_one_item(site, visit):
    page = visit(site, API_KEY)
    top = listed(page)[0]
    page.locator("#list .like").first.click()
    assert top not in listed(page)  # so another row is under the pointer for the second click
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    listed(page)
    expect(trials(page)).to_have_count(1)


def test_rating_and_showing_more_keep_the_scroll_and_the_focus(site, visit):
    post(site, "/ratings", [{"user_id": "keen", "item_id": n, "rating": 5} for n in range(1, 100)])
    page = visit(site, API_KEY)
    pick(page, "keen")
    expect(find(page, "classic")).to_be_visible()
    more = button(page, "Show more ratings")
    more.click()
    for name in ("Search results", "Stored ratings"):
        side = page.get_by_role("list", name=name)
        thumb = side.locator(".dislike").last
        thumb.focus()
        scrolled = side.evaluate("list => list.scrollTop")
        page.keyboard.press("Enter")
        listed(page)
        expect(thumb).to_have_attribute("aria-pressed", "true")
        expect(thumb).to_be_focused()
        assert side.evaluate("list => list.scrollTop") == scrolled > 0
    more.press("Enter")
    expect(side.locator("li")).to_have_count(80)
    expect(more).to_be_focused()
    more.press("Enter")
    expect(side.locator("li")).to_have_count(99)
    assert side.evaluate("list => list.scrollTop") == scrolled
    expect(page.locator("#ratings :focus")).to_have_count(1)


def test_choosing_the_same_user_again_keeps_the_trials(site, visit):
    page = visit(site, API_KEY)
    pick(page, "7")
    listed(page)
    page.locator("#list .like").first.click()
    press(page.locator("#users"), "7")
    enter(page, "Find a user by id", "7")
    enter(page, "Find a user by id", "")
    expect(button(page.locator("#users"), "1")).to_be_visible()
    expect(page.locator("#list-title")).to_have_text("For user 7")
    expect(trials(page)).to_have_count(1)


def test_the_keyboard_alone_rates_and_keeps_its_place(site, visit):
    page = visit(site, API_KEY)

    def tab_to(selector):
        for _ in range(50):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    listed(page)
    tab_to("#list .like")
    for key in ("Enter", "Space"):
        top = listed(page)[0]
        page.keyboard.press(key)
        assert top not in listed(page)
        expect(page.locator("#list .like").first).to_be_focused()
    tab_to("#ratings .like")
    page.keyboard.press("Enter")
    expect(trials(page)).to_have_count(1)


def test_an_answer_is_never_shown_for_a_newer_request(site, visit):
    page, held = visit(site, API_KEY), []
    listed(page)
    page.route("**/recommendations", lambda route: held.append(route), times=1)
    with page.expect_request("**/recommendations"):
        choose(page, "Category", "Garden")
    with page.expect_event("requestfailed"):  # the first request is called off
        choose(page, "Category", "Music")
    expect(page.locator("#list .categories", has_text="Music")).to_have_count(10)

    expect(find(page, "espresso")).to_contain_text("Espresso")
    page.route("**/items?*", lambda route: route.abort())
    find(page, "tent")
    assert page.locator("#found li").count() == 0
    sees(page.locator("#found"), "does not answer")
    assert page.locator("#found li").count() == 0
    page.unroute("**/items?*")
    expect(page.locator("#found li").first).to_contain_text("Tent")
    no_longer_sees(page, "does not answer")


def test_trial_events_steer_the_list_and_name_themselves(site, visit):
    page = visit(site, API_KEY)
    machine = find(page, "espresso machine")
    try_event(machine, "View")
    sees(page, "Because you viewed")
    press(machine, "Follow")
    sees(page, "Because of your follow on")
    press(machine, "Purchase")
    sees(page, "Because you bought")
    choose(page, "Kind of list", "Buy again")
    (bought,) = listed(page)
    expect(page.locator("#list .title")).to_contain_text("Espresso Machine")
    choose(page, "Kind of list", "Watchlist")
    sees(page, "has bookmarked nothing")
    choose(page, "Kind of list", "Only new things")
    fresh = listed(page)
    assert len(fresh) == 10
    assert bought not in fresh

    try_event(page.locator("#list li").first, "Hide")
    assert fresh[0] not in listed(page)
    press(page, "Unhide")
    assert listed(page) == fresh


def test_a_users_events_are_listed_and_a_hide_can_be_taken_back(site, visit):
    events = [
        {"item_id": "3", "event": "purchase", "count": 2, "timestamp": "2020-01-01T00:00Z"},
        {"item_id": "3", "event": "hide", "timestamp": "2020-01-02T00:00Z"},
    ]
    post(site, "/events", [event | {"user_id": "shopper"} for event in events])
    page = visit(site, API_KEY)
    pick(page, "shopper")
    badges = page.get_by_role("list", name="Stored events").locator(".badge")
    expect(badges).to_have_text(["Hide", "Purchase \N{MULTIPLICATION SIGN} 2"])
    choose(page, "Kind of list", "Buy again")
    assert listed(page) == []
    confirm(page, "Unhide")
    expect(badges).to_have_count(1)
    assert listed(page) == ["3"]


def test_the_category_filter_lists_every_category(site, visit):
    items = [{"item_id": f"z{n}", "categories": [f"Rare {n}"]} for n in range(2100)]
    site.http.put("/items", json=items).raise_for_status()
    try:
        page = visit(site, API_KEY)
        expect(page.locator("option", has_text="Rare")).to_have_count(2100)
        choose(page, "Category", "Rare 999")
        assert listed(page) == ["z999"]
    finally:
        for start in range(0, len(items), 300):
            some = [item["item_id"] for item in items[start : start + 300]]
            site.http.delete("/items", params={"id": some}).raise_for_status()


def test_long_and_odd_names_stay_text_stay_distinct_and_fit_a_phone(site, visit):
    title = f"{MARKUP} {'W' * 100} {'long ' * 160}"
    users = [f"<i>a/b?c#d 100%é {'x' * 60}{a}{'y' * 60}{b}{'z' * 60}" for a in "12" for b in "12"]
    original = site.http.get("/items/1").json()
    site.http.patch("/items/1", json={"title": title, "categories": [MARKUP]}).raise_for_status()
    post(site, "/ratings", [{"user_id": user, "item_id": "1", "rating": 5} for user in users])
    page = visit(site, API_KEY, **PHONE)
    choose(page, "Category", MARKUP)
    expect(page.locator("#list .title")).to_contain_text(["<img src=x"])
    choose(page, "Category", "")
    enter(page, "Find a user by id", "<i>")
    chips = page.locator("#users button", has_text="<i>")
    expect(chips).to_have_count(4)
    assert len(set(chips.all_inner_texts())) == 4
    assert chips.evaluate_all("all => all.every(chip => chip.scrollWidth <= chip.clientWidth)")
    expect(find(page, "onerror")).to_contain_text("<img src=x")
    expect(page.locator("#ratings .name")).to_contain_text("<img src=x")
    expect(page.locator(".because bdi").first).to_contain_text("<img src=x")
    heights = page.locator("li.row").evaluate_all("rows => rows.map(row => row.offsetHeight)")
    assert max(heights) < PHONE["viewport"]["height"] / 4
    assert_fits_a_phone(page)
    site.http.put("/items/1", json=original).raise_for_status()
