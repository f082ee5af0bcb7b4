"""A workflow's timeline, and what an operator can do to a workflow."""

from datetime import timedelta

import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_leasejobs import actions
from django_leasejobs.admin import timeline
from django_leasejobs.models import Event, Job
from django_leasejobs.testing import drain
from tests.support.console import ROOT, VIEW, hidden_fields, operator, staff, words
from tests.testapp.jobs import operated
from tests.testapp.models import Effect

pytestmark = pytest.mark.django_db


@pytest.fixture
def client(db):
    return operator()


def run(handler, *args, **kwargs):
    job = handler.enqueue(*args, **kwargs)
    drain(follow_retries=True)
    job.refresh_from_db()
    return job


def page(client, job, **query):
    return client.get(f"{ROOT}job/{job.pk}/change/", query)


def confirmation(client, path):
    """The page, and a function that sends its form as a browser would."""
    shown = client.get(ROOT + path)
    form = shown.context["form"]
    fields = hidden_fields(shown)
    for name in form.fields.keys() & {"event", "step"}:
        fields[name] = form[name].value() or form.fields[name].choices[0][0]
    return words(shown), lambda **typed: client.post(ROOT + path, fields | typed, follow=True)


def test_the_timeline_shows_each_step_and_what_the_job_waits_for(client):
    job = run(operated.approval, 42)
    until = job.steps.get(kind="event").until
    response = page(client, job)
    text = words(response)
    assert "operated.reserve done" in text
    assert '1 attempt order=42 Result { "shelf": "<b>7</b>" }' in text
    assert "<b>7</b>" not in response.content.decode()
    assert "Wait for approved:42 waiting" in text
    assert f"Until {until:%A, %Y-%m-%d %H:%M:%S} UTC" in text
    assert "Send the event" in text
    assert "End the sleep" not in text
    assert "Send the event" not in words(page(staff(*VIEW), job))


def test_a_cancelled_workflow_shows_what_was_undone_and_waits_for_nothing(client):
    actions.cancel(job := run(operated.approval, 42))
    drain()
    text = words(page(client, job))
    assert "operated.reserve undone" in text
    assert "undo tests.testapp.jobs.operated.reserve done" in text
    assert "Wait for approved:42 not finished" in text
    assert "Until" not in text
    assert "Send the event" not in text


def test_waiting_jobs_are_counted_listed_and_can_be_cancelled_together(client):
    jobs = [run(operated.approval, order) for order in (1, 2)]
    run(operated.napper)
    [(queue, _)] = [row for row in client.get(f"{ROOT}queue/").context["queues"] if row[0].waiting]
    assert (queue.waiting.value, queue.scheduled.value) == (2, 1)
    listed = client.get(f"{ROOT}job/", {"state": "waiting", "queue": "default"})
    assert {job.pk for job in listed.context["jobs"]} == {job.pk for job in jobs}
    text, press = confirmation(client, "job/cancel/?all=1&state=waiting")
    assert "runs the undos" in text
    press()
    drain()
    assert Effect.objects.filter(label__startswith="release").count() == 2


@pytest.mark.parametrize(
    ("typed", "data"),
    [('{"by": "ann"}', {"by": "ann"}), (" {'by': 'ann'}\r\n", {"by": "ann"}), ("ann", "ann")],
)
def test_an_operator_sends_the_event_to_all_who_wait(client, typed, data):
    job, other = run(operated.approval, 42), run(operated.approval, 42)
    text, press = confirmation(client, f"job/send/{job.pk}/")
    assert "Other jobs that wait 1, for approved:42" in text
    assert "This is not JSON" in words(press(value='{"by": '))
    assert not Event.objects.exists()
    assert "Sent the event approved:42." in words(press(value=typed))
    drain()
    assert [job.result for job in Job.objects.filter(pk__in=[job.pk, other.pk])] == [data, data]
    assert LogEntry.objects.get().object_id == str(job.pk)


def test_an_event_that_came_while_the_page_was_open_is_not_replaced(client):
    job = run(operated.approval, 42)
    _, press = confirmation(client, f"job/send/{job.pk}/")
    actions.send_event("approved:42", "the real one")
    assert "othing was" in words(press(value="mine"))
    drain()
    assert Job.objects.get().result == "the real one"
    assert not LogEntry.objects.exists()


def test_ending_a_sleep_ends_only_the_one_that_the_page_showed(client):
    job = run(operated.napper, 3)
    _, stale = confirmation(client, f"job/wake/{job.pk}/")
    _, press = confirmation(client, f"job/wake/{job.pk}/")
    assert f"Ended the sleep of job #{job.pk}" in words(press())
    drain()
    assert "Nothing was changed" in words(stale())
    drain()
    assert [step.state for step in job.steps.order_by("position")] == ["done", "waiting"]


def test_run_now_ends_no_sleep():
    job, client = run(operated.napper), staff(*VIEW, "run_job")
    assert "Run now" not in words(page(client, job))
    for path in (f"run/{job.pk}/", f"run/?id={job.pk}", "run/?all=1&state=scheduled"):
        client.post(f"{ROOT}job/{path}")
    drain()
    assert Job.objects.get().state == "scheduled"


def test_dead_letters_group_by_step_and_replay_from_a_chosen_one(client):
    job, *_ = [run(operated.declined, order) for order in (2, 4, 5)]
    causes = client.get(f"{ROOT}deadletter/")
    found = [(c["count"], c["sample"].failed_step) for c in causes.context["causes"]]
    assert found == [(2, operated.charge.name), (1, operated.pack.name)]
    assert f"in the step {operated.charge.name}" in words(causes)

    letter, first = job.dead_letters.get(), job.steps.order_by("position").first()
    shown = client.get(f"{ROOT}deadletter/{letter.pk}/change/")
    assert "2 attempts order=2 ValueError: Card 2 was declined." in words(shown)
    path = f"deadletter/rewind/{letter.pk}/?step={first.pk}"
    assert path in shown.content.decode()
    from_list = client.get(f"{ROOT}deadletter/{letter.pk}/change/", {"back": "?show=open"})
    assert f"&amp;step={first.pk}" in from_list.content.decode()
    _, press = confirmation(client, path)
    assert "no longer has that step" in words(press(step="0"))
    assert f"from the step {operated.reserve.name}" in words(press())
    drain(follow_retries=True)
    assert Effect.objects.filter(label="reserve 2").count() == 2


def test_a_steps_secrets_are_masked_wherever_its_error_shows(client):
    job = run(operated.banking)
    letter, viewer = job.dead_letters.get(), staff(*VIEW, "replay_deadletter", "replay_step")
    paths = [f"job/{job.pk}/change/", f"deadletter/{letter.pk}/change/", "deadletter/"]
    for path in (*paths, "deadletter/?show=open", f"deadletter/rewind/{letter.pk}/"):
        masked = viewer.get(ROOT + path).content.decode()
        assert "The bank refused" in masked, path
        assert operated.SECRET not in masked, path
        assert operated.SECRET in words(client.get(ROOT + path)), path


def test_a_steps_secrets_are_masked_in_each_letter_of_a_job_that_died_often(db):
    job = run(operated.banking)
    for _ in range(2):
        actions.replay(job.dead_letters.open())
        drain(follow_retries=True)
    listed = staff(*VIEW).get(ROOT + "deadletter/?show=replayed").content.decode()
    assert listed.count("The bank refused") == 2
    assert operated.SECRET not in listed


@pytest.mark.parametrize("handler", [operated.uploading, operated.failing_to_log_out])
def test_a_secret_is_masked_though_its_steps_values_are_too_large_to_show(client, handler):
    job = run(handler)
    letter, viewer = job.dead_letters.get(), staff(*VIEW, "replay_deadletter")
    paths = [f"job/{job.pk}/change/", f"deadletter/{letter.pk}/change/", "deadletter/"]
    for path in (*paths, "deadletter/?show=open", f"deadletter/replay/{letter.pk}/"):
        masked = viewer.get(ROOT + path).content.decode()
        assert "ValueError" in masked, path
        assert operated.SECRET not in masked, path
        assert operated.SECRET in words(client.get(ROOT + path)), path


def test_a_long_history_comes_in_pages_and_a_large_result_is_left_out(client, monkeypatch):
    monkeypatch.setattr(timeline, "STEPS_PER_PAGE", 4)
    job = run(operated.long_history, 6)
    latest, earlier = page(client, job), page(client, job, steps=2)
    assert [step.number for step in latest.context["timeline"]] == [3, 4, 5, 6]
    assert "4 of 6 steps Earlier steps" in words(latest)
    assert "too large to show" in words(earlier)
    assert page(client, job, steps="junk").status_code == 200


def test_the_tree_puts_the_children_that_need_a_look_first(client):
    job = run(operated.with_a_dead_child, 20)
    response = page(client, job)
    [gather] = response.context["timeline"]
    states = [child.state for child in gather.branch.children]
    assert states == ["dead", "scheduled", *["done"] * 8]
    assert "and 12 more." in words(response)
    assert f"Child of #{job.pk}" in words(page(client, gather.branch.children[0]))


def test_the_tree_is_bounded_however_many_descendants_there_are(client, monkeypatch):
    monkeypatch.setattr(timeline, "CHILDREN_PER_GATHER", 2)
    monkeypatch.setattr(timeline, "MAX_GATHERS", 2)

    def look(size):
        job = run(operated.family, size, depth=2, delay=timedelta(days=1).total_seconds())
        with CaptureQueriesContext(connection) as queries:
            text = words(page(client, job))
        return len(queries), text.count("operated.leaf"), text.count("List its children")

    small, large = look(3), look(5)
    assert small[1:] == large[1:] == (2, 1)
    assert large[0] <= small[0]


def test_the_buttons_of_a_list_cost_no_query_for_each_workflow(client):
    def look():
        run(operated.napper), operated.leaf.using(delay=60).enqueue(1)
        with CaptureQueriesContext(connection) as queries:
            text = words(client.get(f"{ROOT}job/"))
        return len(queries), text.count("Run now")

    few, more = look(), look()
    assert more[1] == few[1] + 1
    assert more[0] <= few[0]
