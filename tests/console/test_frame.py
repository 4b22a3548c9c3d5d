"""What all pages share: their files, the keys, and staying current."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from console.steps import (
    ADMIN_KEY,
    API_KEY,
    ask_again,
    card,
    enter,
    go,
    listed,
    no_longer_sees,
    pick,
    press,
    sees,
)
from support.service import Api

PREFIX = "/tools/siren"


def test_the_page_needs_no_key_and_serves_only_its_own_files(site):
    page = httpx.get(site.url, follow_redirects=True)
    assert (page.status_code, page.url.path) == (200, "/console")
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    assert page.headers["x-content-type-options"] == "nosniff"
    for name in ("__init__.py", "..%2Fsettings.py", "missing.js", "core"):
        assert site.http.get(f"/console/{name}").status_code == 404
    assert not {"/", "/console"} & set(site.http.get("/openapi.json").json()["paths"])


def test_keys_are_asked_for_and_kept_only_in_the_tab(site, visit):
    page = visit(site)
    enter(page, "Key", "wrong-é→")
    sees(page, "That key is not valid.")
    enter(page, "Key", API_KEY)
    expect(page.locator("#list li")).to_have_count(10)
    go(page, "Models")
    enter(page, "Key", API_KEY)
    sees(page, "That is not the admin key.")
    enter(page, "Key", ADMIN_KEY)
    sees(page, "Training curve")
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    press(page, "Forget key")
    sees(page, "Enter the API key")


@pytest.fixture
def proxy(site):
    """Serves the site under PREFIX, and nothing else."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{PREFIX}/"):
                self.send_error(404)
                return
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path, headers = self.path.removeprefix(PREFIX), dict(self.headers)
            answer = client.request(self.command, path, headers=headers, content=body)
            self.send_response_only(answer.status_code)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = forward

    with (
        httpx.Client(base_url=site.url) as client,
        ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server,
    ):
        threading.Thread(target=server.serve_forever).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}{PREFIX}")
        server.shutdown()


def test_every_page_works_under_a_path_prefix(proxy, visit):
    page = visit(proxy, ADMIN_KEY)
    pick(page, "7")
    assert len(listed(page)) == 10
    for name, text in (
        ("Placements", "Preview for user 7"),
        ("Results", "Period"),
        ("Experiments", "Split users between arms"),
        ("Models", "Training curve"),
        ("Overview", "Ratings over time"),
    ):
        go(page, name)
        sees(page, text)
        expect(page.locator(".loading, .notice.bad")).to_have_count(0)


def test_a_lost_poll_is_reported_and_then_forgotten(site, visit):
    page = visit(site, ADMIN_KEY, "models", quick_polls=True)
    sees(page, "Training curve")
    page.route("**/models?*", lambda route: route.abort())
    sees(page, "The service does not answer. What is shown may be out of date.")
    page.unroute("**/models?*")
    no_longer_sees(page, "does not answer")


def test_a_poll_that_hangs_is_given_up_and_sent_again(site, visit):
    page = visit(site, ADMIN_KEY, "models")
    sees(page, "Training curve")
    page.clock.install()
    page.route("**/models?*", lambda route: None, times=1)
    with page.expect_request("**/models?*"):
        page.reload()
    page.clock.fast_forward("10")
    sees(page, "Training curve")
    no_longer_sees(page, "does not answer")


def test_pages_follow_an_outage_and_the_recovery(postgres, visit):
    with Api(database_url=postgres.new_database(), api_key=API_KEY) as api:
        rating = {"user_id": "u", "item_id": "i", "rating": 5}
        api.http.post("/ratings", json=rating).raise_for_status()
        overview = visit(api, API_KEY, "overview", quick_polls=True)
        explore = visit(api, API_KEY, quick_polls=True)
        database = card(overview, "Health").locator(".fact", has_text="Database").first
        expect(database.locator(".badge")).to_have_text("Up")
        pick(explore, "u")
        with postgres.frozen():
            expect(database.locator(".badge")).to_have_text("Down")
            expect(overview.locator("#health")).to_have_text("Database down")
            sees(explore, "The database is down, so this list")
        for page in (overview, explore):
            expect(page.locator("#health")).to_have_text("Healthy")
            expect(page.locator(".notice.bad")).to_have_count(0)
        expect(database.locator(".badge")).to_have_text("Up")
        no_longer_sees(explore, "The database is down")

        go(explore, "Models")
        sees(explore, "This server has no admin key")
        expect(explore.get_by_label("Key", exact=True)).to_have_count(0)

    ask_again(overview)
    expect(overview.locator("#health")).to_have_text("Not answering")
    expect(card(overview, "Health").locator(".badge")).to_have_text(["Down"])
