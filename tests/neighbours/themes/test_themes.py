"""The admin under django-unfold, grappelli and jazzmin, which replace Django's own styles."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, layout_faults, logged_in
from tests.support.console import MODELS, ROOT

PAGES = [*(f"{model}/" for model in MODELS), "deadletter/?show=open", "schedule/add/"]


@pytest.fixture(scope="module")
def filled(project):
    project.manage("migrate")
    return project.call("shop.story.fill")


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.mark.parametrize("theme", ["unfold", "grappelli", "jazzmin"])
def test_fields_are_visible_and_buttons_are_whole(project, filled, browser, theme):
    session, row_pages = filled
    with project.serving({"THEME": theme}) as url, logged_in(browser, url, ROOT, session) as page:
        for path in (*PAGES, *row_pages):
            assert page.goto(path).ok
            assert page.locator(f"link[href*='/static/{theme}/']").count()
            page.locator(".lj").wait_for()
            for width in (1280, 375):
                page.set_viewport_size({"width": width, "height": 800})
                assert layout_faults(page) == [], (path, width)
        page.goto(f"queue/pause/?queue={theme}")
        page.get_by_role("button", name="Pause").click()
        expect(page.get_by_text(f"Paused the queue “{theme}”")).to_be_visible()
