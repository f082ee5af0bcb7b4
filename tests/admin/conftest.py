import pytest
from django.db import connections
from django.test import modify_settings
from pytest_django.live_server_helper import LiveServer

from tests.support import browser, console
from tests.support.system import HOST


# Not for the session: Playwright keeps an event loop in this thread, which other tests cannot bear.
@pytest.fixture(scope="module")
def browser_and_server(django_db_setup):
    with modify_settings(MIDDLEWARE={"prepend": f"{browser.__name__}.strict_policy"}):
        server = LiveServer(HOST)
    try:
        with pytest.MonkeyPatch.context() as patch, browser.chromium() as chromium:
            patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Django takes that loop for async code.
            yield chromium, server
            connections.close_all()  # Under the event loop, Django opened one more.
    finally:
        server.stop()


@pytest.fixture
def page(browser_and_server, transactional_db):
    """A logged-in page of Chromium, under a policy that allows nothing inline."""
    chromium, server = browser_and_server
    session = console.operator().cookies["sessionid"].value
    with browser.logged_in(chromium, server.url, console.ROOT, session) as page:
        yield page
