"""The admin in Chromium, under a policy that allows nothing inline and nothing from elsewhere."""

import pytest
from playwright.sync_api import expect

from django_leasejobs.models import DeadLetter, Job
from tests.support import console
from tests.support.browser import POLICY, layout_faults
from tests.support.waiting import wait_for
from tests.testapp.jobs.basics import divide, give_up, noop


def test_an_operator_finds_a_cause_corrects_an_argument_and_sees_the_job_done(workers, page):
    divide.enqueue(1, b=0)
    divide.enqueue(2, b=0)
    job = divide.enqueue(84, b=0)
    give_up.enqueue()
    workers.start()
    wait_for(lambda: DeadLetter.objects.count() == 4)

    page.goto("queue/")
    page.get_by_role("link", name="Dead letters are waiting").click()
    page.get_by_role("link", name="ZeroDivisionError").click()
    page.get_by_role("row").filter(has_text="a=84").get_by_text("Edit and replay").click()
    page.get_by_label("Keyword arguments").fill('{"b": 2')
    page.get_by_role("button", name="Save and replay").click()
    expect(page.get_by_role("alert")).to_contain_text("line 1, column 8")
    expect(page.get_by_label("Keyword arguments")).to_have_value('{"b": 2')
    page.get_by_label("Keyword arguments").fill('{"b": 2}')
    page.get_by_role("button", name="Save and replay").click()
    expect(page.locator("#lj-why")).to_contain_text("It was done")
    expect(page.locator("section", has_text="Result")).to_contain_text("42.0")
    assert Job.objects.get(pk=job.pk).result == 42

    page.goto("deadletter/?show=open")
    expect(page.get_by_role("button", name="Discard")).to_be_disabled()
    page.get_by_label("Tick all").check()
    page.get_by_role("button", name="Discard").click()
    expect(page.get_by_role("heading", name="Discard?")).to_be_visible()
    page.get_by_role("button", name="Discard").click()
    expect(page.locator(".messagelist")).to_contain_text("Discarded 3 dead letters")
    assert page.complaints == []


def test_every_page_fits_a_phone_and_keeps_the_policy(page):
    rows = console.one_of_everything()
    page.set_viewport_size({"width": 375, "height": 700})
    flows = console.workflows()
    forms = ["schedule/add/", f"deadletter/edit/{rows.letter}/", f"job/send/{flows.waiter}/"]
    timelines = [f"job/{flows.waiter}/change/", f"deadletter/{flows.failed}/change/"]
    for path in (*console.pages(rows), *forms, *timelines):
        assert page.goto(path).headers["content-security-policy"] == POLICY
        assert layout_faults(page) == [], path
    assert page.complaints == []
    page.evaluate("document.body.setAttribute('style', 'color: red')")
    wait_for(lambda: page.title() and page.complaints, what="the policy to be enforced")


def test_the_overview_refreshes_itself_and_says_when_it_cannot(page):
    page.goto("queue/")
    noop.using(queue="newcomer").enqueue()
    expect(page.locator("#lj-queue-table")).to_contain_text("newcomer")
    expect(page.locator("#lj-stale")).to_be_hidden()
    page.context.clear_cookies()
    expect(page.locator("#lj-stale")).to_be_visible()
    expect(page.locator("#lj-queue-table")).to_contain_text("newcomer")


def open_jobs():
    return set(DeadLetter.objects.open().values_list("job_id", flat=True))


@pytest.mark.parametrize("path", ["deadletter/?cause=zero", "job/"])
def test_ticks_stay_on_their_rows_after_back_and_a_reload(page, path):
    def add_rows():
        jobs = [divide.enqueue(n) for n in range(3)]
        return jobs if path == "job/" else [console.kill(job).job for job in jobs]

    def ticked():
        boxes = page.locator("input[name=id]:checked").all()
        return [box.get_attribute("aria-label") for box in boxes]

    label = f"#{add_rows()[1].pk}"
    page.goto(path)
    page.get_by_label(label, exact=True).check()
    page.locator("button.lj-danger").click()
    expect(page.locator(".lj-facts")).to_contain_text(label)
    for move in (page.go_back, page.reload):
        newest = add_rows()[-1]
        move()
        expect(page.get_by_label(f"#{newest.pk}", exact=True)).to_be_visible()
        expect(page.locator("button.lj-danger")).to_be_enabled()
        assert ticked() == [label]
    assert page.complaints == []


def test_back_after_an_action_takes_no_more_even_without_the_script(page):
    jobs = [console.kill(divide.enqueue(n)).job_id for n in range(8)]
    page.route("**/admin.js", lambda route: route.fulfill(content_type="text/javascript", body=""))
    page.goto("deadletter/?cause=zero")
    page.get_by_label(f"#{jobs[6]}", exact=True).check()
    page.get_by_role("button", name="Discard").click()
    page.get_by_label("Only the first").fill("1")
    page.get_by_role("button", name="Discard").click()
    expect(page.locator(".messagelist")).to_contain_text(f"raised in app.work, #{jobs[6]})")
    page.go_back()
    expect(page.locator("#lj-page")).to_contain_text("has been sent already")
    page.go_back()
    expect(page.locator("input[name=id]")).to_have_count(7)
    expect(page.locator("input[name=id]:checked")).to_have_count(0)

    page.goto("deadletter/replay/?all=1")
    for left in (jobs[2:], jobs[4:]):
        page.get_by_label("Only the first").fill("2")
        page.get_by_role("button", name="Replay").click()
        expect(page.locator(".messagelist")).to_contain_text("Replayed 2 dead letters")
        page.go_back()
        expect(page.locator("#lj-page")).to_contain_text("has been sent already")
        expect(page.get_by_role("button", name="Replay")).to_have_count(0)
        assert open_jobs() == set(left) - {jobs[6]}
        page.get_by_role("link", name="Start again").click()
