"""In Chromium: the admin is truthful, hides nothing, reads what people type, and keeps a place."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from django_leasejobs import actions, batch
from django_leasejobs.deadletters.actions import trial_replay
from django_leasejobs.models import DeadLetter, Job, Queue, Schedule, Total
from django_leasejobs.testing import drain
from tests.support import console
from tests.support.browser import layout_faults
from tests.testapp.jobs import lines, operated
from tests.testapp.jobs.basics import divide, noop
from tests.testapp.jobs.console import send_invoice

LATER = noop.using(delay=3600)


def says(page, *texts, but_not=()):
    shown = " ".join(page.locator("body").inner_text().split())
    assert [text for text in texts if text not in shown] == [], shown
    assert [text for text in but_not if text in shown] == [], shown


def follow(page, name, role="link", within=None):
    with page.expect_navigation():
        (within or page.locator(".lj")).get_by_role(role, name=name, exact=True).first.click()


def press(page, name):
    follow(page, name, "button")


def listed(page):
    return sorted(int(text[1:]) for text in page.locator(".lj tbody th").all_inner_texts())


def backfill(page, start, end):
    page.get_by_label("From", exact=True).fill(start)
    page.get_by_label("To", exact=True).fill(end)
    press(page, "Count the jobs")


def nightly(**columns):
    values = {"name": "nightly", "handler": noop.name, "cron": "30 2 * * *"}
    return Schedule.objects.create(**values | columns)


def test_the_overview_says_only_what_is_so(page):
    now, job = timezone.now(), send_invoice.enqueue(1, "2026-12")
    actions.pause("elsewhere")
    then = now - timedelta(days=3)
    Queue.objects.update(paused_at=then)
    Job.objects.update(due_at=then, run_at=then)
    console.worker(stopping_at=now)
    hour = {"span": "hour", "start": now.replace(minute=0, second=0, microsecond=0)}
    for measure, value in {"done": 3, "run_count": 3, "run_sum": 7.8, "run_le_5": 3}.items():
        Total.objects.create(**hour, queue="elsewhere", name=job.name, measure=measure, value=value)
    page.goto("queue/")
    says(
        page,
        f"has been paused for 3 d, since {then:%Y-%m-%d %H:%M}",
        f"#{job.pk}, has waited 3 d",
        "1 worker is stopping",
        "send_invoice 3 0 0 2.6 s",
        but_not=["Healthy", "worker is live", "its timeout", "0 ms mean wait"],
    )
    follow(page, "Workers")
    expect(page.locator(".lj-badge")).to_have_text("stopping")


def test_batches_letters_and_schedules_say_only_what_is_so(page):
    with batch(on_success=noop.bind()) as members:
        members.add_many(divide, ({"a": n, "b": 0} for n in range(3)))
    drain(follow_retries=True)
    first, second, _ = Job.objects.order_by("pk")
    actions.replay(DeadLetter.objects.filter(job__in=[first, second]))
    page.goto(f"batch/{first.batch_id}/change/")
    says(page, "2 replayed members are still to run", but_not=["No member is left"])
    actions.cancel(Job.objects.filter(pk=first.pk))
    page.reload()
    says(page, "1 member was cancelled", "will never run", but_not=["succeeds"])

    page.goto("deadletter/?queue=defualt")
    says(page, "Did you mean 'default'?", "1 dead letter is open", but_not=["No dead letter is"])

    jobs = [LATER.enqueue(), noop.enqueue(), noop.enqueue()]
    page.goto(f"job/?name={noop.name}")
    page.get_by_label("Tick all").check()
    press(page, "Run now")
    says(page, f"Left out #{jobs[1].pk}, #{jobs[2].pk}")
    press(page, "Run now")
    says(page, f"Made 1 job due (#{jobs[0].pk}).")

    odd = nightly(cron="", every=135 * 60)
    page.goto(f"schedule/{odd.pk}/change/")
    says(page, "every 2 h 15 min")
    follow(page, "Backfill")
    backfill(page, "2020-01-01 00:00:01", "2020-01-01 00:00:02")
    says(page, "has had no occurrence from", but_not=["already"])


def test_queues_backfills_and_bulk_actions_hide_nothing(page):
    page.goto("queue/")
    follow(page, "Pause", within=page.get_by_role("row").filter(has_text="elsewhere"))
    press(page, "Pause")
    follow(page, "History")
    says(page, "Paused the queue “elsewhere”")

    with batch(on_success=noop.bind()) as members:
        members.add_many(noop, ({"value": n} for n in range(2)))
    page.goto("job/")
    page.get_by_label("Tick all").check()
    press(page, "Cancel")
    says(page, "rules out the success of batch", "on_success callback will never run")
    press(page, "Yes, cancel")
    page.goto(f"job/{listed(page)[0]}/history/")
    says(page, "Cancelled 2 jobs")

    page.goto(f"schedule/backfill/{nightly().pk}/")
    backfill(page, "2020-01-01", "2020-01-03")
    says(page, "This range adds 3 jobs")
    assert Job.objects.count() == 2
    press(page, "Add 3 jobs")
    follow(page, "See its jobs")
    assert len(listed(page)) == 3
    page.goto("schedule/add/")
    says(page, "An interval ignores the time zone")


def test_trials_and_causes_hide_nothing(page):
    for n in range(3):
        divide.enqueue(n, 0)
    drain(follow_retries=True)
    for _ in range(6):
        trial_replay(DeadLetter.objects.open(), 1)
        drain(follow_retries=True)
    trial = trial_replay(DeadLetter.objects.open(), 1)
    page.goto("deadletter/")
    says(page, "2 are replayed if the trial’s sample succeeds")
    follow(page, "See all 7")
    assert len(listed(page)) == 7
    says(page, "It died again: ZeroDivisionError")
    cause = DeadLetter.objects.open()[0].cause
    page.goto(f"deadletter/?cause={cause}")
    expect(page.get_by_text(f"held by trial #{trial.pk}")).to_have_count(2)
    follow(page, "Discard")
    says(page, f"ZeroDivisionError from {divide.name}", but_not=[cause])


def test_a_held_line_shows_its_scope_and_the_jobs_that_wait(page, settings):
    settings.LEASEJOBS = {"MIDDLEWARE": [f"{lines.__name__}.Tenants"]}
    with lines.as_tenant("acme"):
        line = [lines.ordered.enqueue(*call).pk for call in (["a1", "die"], ["a2"], ["a3"])]
        lines.ordered.using(delay=3600).enqueue("b1")
    with lines.as_tenant("globex"):
        lines.ordered.using(delay=3600).enqueue("a1")
    drain(follow_retries=True)
    page.goto("queue/")
    says(page, "2 jobs wait behind it. Its scope is “acme”.", but_not=["Healthy"])
    follow(page, "See the line")
    assert listed(page) == line
    page.goto("deadletter/?scope=acme")
    says(page, "holds its line")
    follow(page, "Discard", within=page.locator("tbody"))
    says(page, "Scope acme", "The rest of the line will run")
    page.goto("job/?scope=Acme")
    says(page, "Did you mean “acme”?", but_not=["pruned"])


def test_workflows_say_what_they_wait_for_and_what_a_cancel_means(page):
    waiter, undone = operated.approval.enqueue(1), operated.approval.enqueue(13)
    parent = operated.family.enqueue(2, delay=3600)
    drain(schedules=False)
    actions.cancel(undone)
    drain(follow_retries=True, schedules=False)
    page.goto("job/?state=waiting")
    says(page, "waiting for an event", "waiting for children")
    page.goto("job/?q=approved:1")
    assert listed(page) == [waiter.pk]
    page.goto(f"job/{undone.pk}/change/")
    says(page, "approved:13 not finished", but_not=["Until", "dead at"])
    page.goto(f"deadletter/discard/{undone.dead_letters.get().pk}/")
    says(page, "never runs its remaining undos", but_not=["first runs the undos"])
    page.goto(f"job/cancel/{Job.objects.get(state='scheduled').pk}/")
    says(page, f"The workflow #{parent.pk} loses a child", but_not=["batch #"])


@pytest.mark.parametrize("path", ["job/", "deadletter/"])
def test_lists_read_what_people_type(page, path):
    calls = [(204, "2026-12"), (204, "2026-11"), (7, "2026-12"), (227, "2026-12")]
    ids = [console.kill(send_invoice.enqueue(*call)).job_id for call in calls]
    console.kill(divide.enqueue(204))
    Job.objects.filter(pk=ids[3]).update(task_id=(task_id := str(uuid4())))
    page.goto(path)
    for field, typed, found in [
        ("Search", "Account=204", ids[:2]),
        ("Search", "account 204", ids[:2]),
        ("Search", " account:204 ", ids[:2]),
        ("Search", "account=204 period=2026-12", ids[:1]),
        ("Search", "7:2026-12", ids[2:3]),
        ("Search", f"[{task_id.upper()}]", ids[3:]),
        ("Search", "", None),
        ("Handler", "send_invoice", ids),
        ("Queue", "Elsewhere", ids),
    ]:
        page.locator(".lj-filters").get_by_label(field).fill(typed)
        if found:
            press(page, "Search")
            assert listed(page) == found, typed
    page.goto(f"{path}?q=Elsewhere")
    says(page, "type it into the field “Queue”", but_not=["pruned"])


def test_backfill_reads_a_time_from_its_own_page(page):
    page.goto(f"schedule/{nightly(timezone='America/New_York').pk}/change/")
    shown = page.get_by_text("02:30:00").first.inner_text()
    follow(page, "Backfill")
    backfill(page, shown, shown)
    says(page, f"{shown} is in the future")
    backfill(page, "2020-07-01 02:30:00 EDT", "2020-07-02 02:30:00 EDT")
    says(page, "This range adds 2 jobs, from 2020-07-01 02:30:00 EDT")


def test_actions_and_going_back_keep_the_search(page):
    first, second, third = (LATER.enqueue("needle").pk for _ in range(3))
    LATER.enqueue("hay")
    page.goto("job/?q=needle&state=scheduled")
    search = page.url
    follow(page, "Cancel")
    follow(page, "Go back")
    assert page.url == search
    page.get_by_label(f"#{third}", exact=True).check()
    press(page, "Run now")
    press(page, "Run now")
    assert (page.url, listed(page)) == (search, [first, second])
    follow(page, f"#{second}")
    follow(page, "Cancel")
    press(page, "Yes, cancel")
    says(page, f"Job #{second} cancelled")
    follow(page, "Back to the list")
    assert (page.url, listed(page)) == (search, [first])


def test_an_error_is_on_the_screen_and_a_refresh_keeps_the_focus(page):
    page.set_viewport_size({"width": 375, "height": 600})
    page.goto("schedule/add/")
    for label, typed in {"Name": "n", "Handler": noop.name, "Every": "1h"}.items():
        page.get_by_label(label, exact=True).fill(typed)
    page.get_by_label("Late after").fill("soon")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.get_by_label("Late after")).to_be_focused()

    page.clock.install()
    page.goto("queue/")
    pause = page.get_by_role("row").filter(has_text="elsewhere").get_by_text("Pause")
    pause.focus()
    noop.using(queue="newcomer").enqueue()
    page.clock.fast_forward(5000)
    expect(page.locator("#lj-queue-table")).to_contain_text("newcomer")
    expect(pause).to_be_focused()


def test_long_names_leave_the_buttons_and_labels_in_view(page):
    long = "a_long_name_" * 10
    nightly(name=long, cron=",".join(map(str, range(0, 60, 2))) + " 1,3,5,7 * * mon-fri")
    console.kill(divide.using(queue=long).enqueue(long), error=f"KeyError: {long}")
    LATER.using(queue=long).enqueue(long)
    console.worker(long, host=long, queues=[long], async_slots=1000)
    for path in ("queue/", "schedule/", "worker/", "deadletter/?show=open", "job/"):
        page.goto(path)
        for width in (1600, 1280, 1200, 1000, 375):
            page.set_viewport_size({"width": width, "height": 700})
            assert layout_faults(page) == [], (path, width)
    expect(page.get_by_text("Tick all")).to_be_in_viewport(ratio=1)
