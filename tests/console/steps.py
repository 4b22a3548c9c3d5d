"""What a person does in the console, and what they see."""

from playwright.sync_api import expect

API_KEY, ADMIN_KEY = "the-api-key", "the-admin-key"
MARKUP = '<img src=x onerror="document.title=1"><b>&amp;</b>'
PHONE = {"viewport": {"width": 320, "height": 640}, "color_scheme": "dark"}


def post(site, path, body=None):
    return site.http.post(path, json=body).raise_for_status().json()


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def choose(page, label, option):
    page.get_by_role("combobox", name=label, exact=True).select_option(option)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def press(page, name):
    button(page, name).click()


def confirm(page, name, verb=None):
    press(page, name)
    press(page.get_by_role("dialog"), verb or name)


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def no_longer_sees(page, text):
    expect(page.get_by_text(text)).to_have_count(0)


def pick(page, user):
    enter(page, "Find a user by id", user)
    expect(page.locator("#users [aria-pressed=true]")).to_have_attribute("title", user)


def listed(page):
    expect(page.locator("#list")).to_have_attribute("aria-busy", "false")
    return page.locator("#list li").evaluate_all("rows => rows.map(row => row.dataset.item)")


def figures(page, title):
    """A chart's table of figures."""
    rows = card(page, title).locator("tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")


def try_event(row, kind):
    row.get_by_role("button", name="Try an event").click()
    press(row, kind)


def ask_again(page):
    """As when the tab comes back into view: saves waiting for the next poll."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def broken_words(page):
    """The words and figures of ordinary length that are split over two lines."""
    return page.evaluate(
        """() => {
            const found = [];
            const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
            while (texts.nextNode()) {
                const node = texts.currentNode;
                for (const { 0: word, index } of node.data.matchAll(/\\w+([.,]\\d+)*/g)) {
                    const range = new Range();
                    range.setStart(node, index);
                    range.setEnd(node, index + word.length);
                    const lines = new Set([...range.getClientRects()].map((box) => box.top));
                    if (word.length <= 15 && lines.size > 1 && !/\\S{25}/.test(node.data)) {
                        found.push(word);
                    }
                }
            }
            return found;
        }"""
    )


def assert_fits_a_phone(page):
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    assert not broken_words(page)
    assert page.locator("main :is(img, b, i)").count() == 0
