"""The Overview page, and the console on stores that hold little."""

from playwright.sync_api import expect

from console.steps import (
    API_KEY,
    PHONE,
    ask_again,
    assert_fits_a_phone,
    card,
    figures,
    go,
    listed,
    no_longer_sees,
    post,
    sees,
)
from support.service import Api, siren


def test_the_totals_are_the_servers_and_fit_a_phone(site, visit):
    page = visit(site, API_KEY, "overview", **PHONE)
    counts = site.http.get("/overview").json()
    for name in ("users", "items", "ratings", "events"):
        shown = page.locator(".figure", has=page.get_by_text(name.title(), exact=True))
        expect(shown.locator(".value")).to_have_text(f"{counts[name]:,}")
    purchases = card(page, "Events by kind").locator("li", has_text="Purchase")
    expect(purchases).to_contain_text(f"{dict(counts['events_by_kind'])['purchase']:,}")
    assert_fits_a_phone(page)


def test_an_empty_store_says_what_to_do_and_fills_with_events_and_ratings(visit, tmp_path):
    with Api() as api:
        page = visit(api, quick_polls=True)
        expect(page.locator("#list")).to_contain_text("siren import")

        views = [{"user_id": f"u{n}", "item_id": f"i{n % 4}", "event": "view"} for n in range(12)]
        post(api, "/events", views)
        sees(page, "There is no model yet")
        top = listed(page)[0]
        page.locator("#list .dislike").first.click()  # with no scale, a thumb is an event
        assert sorted([top, *listed(page)]) == ["i0", "i1", "i2", "i3"]
        go(page, "Overview")
        sees(page, "Events by kind")
        no_longer_sees(page, "Rating distribution")
        no_longer_sees(page, "No ratings")

        undated = tmp_path / "undated.csv"
        rows = (f"u{n % 9},i{n},{(1, 3, 3.5, 5, 5)[n % 5]}\n" for n in range(200))
        undated.write_text("user_id,item_id,rating\n" + "".join(rows))
        siren("import", undated, "--scale", "1:5")
        ask_again(page)
        sees(page, "These ratings have no dates")
        sees(page, "40% are likes")
        used = {"1": "40", "3": "40", "3.5": "40", "5": "80"}
        values = ["1", "1.5", "2", "2.5", "3", "3.5", "4", "4.5", "5"]
        assert figures(page, "Rating distribution") == [[v, used.get(v, "0")] for v in values]
        bars = card(page, "Rating distribution").locator(".bar")
        expect(bars).to_have_class(["bar bad", "bar plain", "bar plain", "bar good"])

        fine = [{"user_id": "v", "item_id": n, "rating": 1 + n / 50} for n in range(200)]
        dates = ("2001-06-01T00:00Z", "2020-06-01T00:00Z")
        post(api, "/ratings", [r | {"timestamp": dates[r["item_id"] % 2]} for r in fine])
        ask_again(page)
        sees(page, "By quarter, without 200 undated")
        ranges = figures(page, "Rating distribution")
        assert len(ranges) < 30
        assert sum(int(count) for _, count in ranges) == 400
