"""Headless Chromium, and one `siren serve` on the generated sample, shared by these tests."""

import pytest
from playwright.sync_api import expect, sync_playwright

from console.steps import ADMIN_KEY, API_KEY, enter
from support.servers import require
from support.service import Api, retrain, siren

NO_NETWORK = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

SMALL = "live.epochs=8 live.dimension=32 live.filter_rank=16 live.order_dimension=0"
# Pages ask again every few seconds. With this, a test that waits for that waits a tenth as long.
QUICK_POLLS = """{
    const later = setTimeout;
    setTimeout = (call, wait, ...more) => later(call, wait >= 2000 ? wait / 10 : wait, ...more);
}"""

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")  # not longer: Playwright occupies the thread's event loop
def browser():
    flags = ["--disable-gpu", "--disable-quic", "--no-first-run", *NO_NETWORK]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"), args=flags)


@pytest.fixture(scope="package")
def site(browser, tmp_path_factory):
    home = tmp_path_factory.mktemp("shop")
    siren("sample", home)
    feedback = (home / "ratings.csv", home / "events.csv")
    siren("import", *feedback, "--items", home / "items.csv", home=home)
    retrain(home=home, options=SMALL)
    with Api(home=home, api_key=API_KEY, admin_key=ADMIN_KEY, events="follow=bookmark") as api:
        api.home = home
        yield api


@pytest.fixture
def visit(browser):
    """Opens a page. A script error, a blocked load or an outside request fails the test."""
    pages, faults = [], []

    def open_console(api, key=None, name="explore", *, quick_polls=False, **options):
        def check(request):
            if not request.url.startswith(f"{api.url}/") or (key and key in request.url):
                faults.append(request.url)

        def read(log):
            if not log.text.startswith("Failed to load resource"):
                faults.append(log.text)

        pages.append(page := browser.new_page(reduced_motion="reduce", **options))
        page.on("request", check)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", read)
        if quick_polls:
            page.add_init_script(QUICK_POLLS)
        page.goto(f"{api.url}/#{name}")
        if key:
            enter(page, "Key", key)
            expect(page.get_by_label("Key", exact=True)).to_be_hidden()
        return page

    yield open_console
    for page in pages:
        page.close()
    assert not faults
