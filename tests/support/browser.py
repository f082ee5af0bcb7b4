"""Chromium for the tests of the admin, and a check of what it has laid out."""

from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from .system import HOST, require
from .waiting import TIMEOUT

POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
_QUIET += ["--disable-gpu"]  # Without a real one, Chromium spends most of its time imitating it.
# A theme may ask another site for its fonts.
_QUIET += [f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}"]


def strict_policy(get_response):
    def middleware(request):
        response = get_response(request)
        response["Content-Security-Policy"] = POLICY
        return response

    return middleware


@contextmanager
def chromium():
    executable = require("chromium")
    expect.set_options(timeout=TIMEOUT * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def logged_in(browser, url, root, session):
    """A new page, whose `complaints` are what the browser logged as errors."""
    with browser.new_page(base_url=url + root) as page:
        page.set_default_timeout(TIMEOUT * 1000)
        page.context.add_cookies([{"name": "sessionid", "value": session, "url": url}])
        page.complaints = []

        def note(message):
            if message.type == "error" and "favicon" not in message.location["url"]:
                page.complaints.append(message.text)

        page.on("console", note)
        page.on("pageerror", lambda error: page.complaints.append(str(error)))
        yield page


def layout_faults(page):
    """Fields that cannot be seen, buttons that are cut off, wide tables, and bare numbers."""
    return page.evaluate(Path(__file__).with_name("layout_faults.js").read_text())
