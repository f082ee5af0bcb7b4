"""Sleeps and events, and the races between an event, its timeout and the job."""

from contextlib import suppress
from datetime import timedelta

import pytest
from django.db import transaction

from django_leasejobs import actions
from django_leasejobs.db import clock
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.models import DeadLetter, Event, Job, Wait
from django_leasejobs.store import prune, waits, wake
from django_leasejobs.testing import drain
from django_leasejobs.workflows import EventTimeout, send, sleep, wait_for
from tests.store.helpers import open_transaction
from tests.testapp.jobs.flows import note
from tests.workflows.helpers import DAY, declare, error_of, history, run, settle, start


def approval():
    try:
        return wait_for("approved", timeout=DAY)
    except EventTimeout as timeout:
        return f"no {timeout.event}"


@pytest.mark.parametrize("moment", ["before begin", "after begin", "after look"])
@pytest.mark.parametrize("again", [False, True], ids=["first attempt", "woken without cause"])
def test_no_wake_up_is_lost_while_the_job_is_about_to_suspend(monkeypatch, moment, again):
    job = start(approval)
    if again:
        settle(job)
        Wait.objects.update(due_at=clock())
    when, name = moment.split()
    real = getattr(waits, name)

    def send_and_deliver():
        send("approved", "yes")
        while wake.wake(100)[0]:
            pass

    def interleaved(*args, **kwargs):
        if when == "before":
            send_and_deliver()
        value = real(*args, **kwargs)
        send_and_deliver()
        return value

    monkeypatch.setattr(waits, name, interleaved)
    assert settle(job).result == "yes"


def test_the_first_send_reaches_every_job_before_or_after_it():
    early = [run(approval) for _ in range(3)]
    with transaction.atomic():
        assert send("approved", "rolled back")
        transaction.set_rollback(True)
    assert drain() == 0
    assert (send("approved", ("first",)), send("approved", "second")) == (True, False)
    assert [settle(job).result for job in [*early, start(approval)]] == [["first"]] * 4


def test_an_event_with_more_waits_than_one_batch_wakes_them_all():
    for _ in range(5):
        run(approval)
    send("approved")
    while wake.wake(2)[0]:
        pass
    assert Job.objects.filter(state="ready").count() == 5


@pytest.mark.postgres
@pytest.mark.django_db(transaction=True)
def test_an_event_that_commits_late_still_wakes_the_job():
    with open_transaction(lambda: send("approved", "late")):
        job = run(approval)
        assert job.state == "waiting"
    assert settle(job).result == "late"


def test_a_timeout_is_on_record_and_a_later_event_does_not_change_it():
    job = run(lambda: [approval(), sleep(DAY), approval()], advance=1.5 * DAY)
    send("approved", "late")
    assert settle(job, advance=DAY).result == ["no approved", None, "late"]
    assert history(job) == [("approved", "timed_out"), ("sleep", "done"), ("approved#2", "done")]


@pytest.mark.parametrize(("sent", "result"), [(0.9, "yes"), (1.1, "no approved")])
def test_the_clock_decides_the_race_however_late_a_worker_comes(sent, result):
    job = run(approval)
    actions.pause("default")
    drain(advance=sent * DAY, schedules=False)
    send("approved", "yes")
    drain(advance=DAY, schedules=False)
    actions.resume("default")
    assert settle(job).result == result


def test_an_uncaught_timeout_is_dead_at_once_and_its_replay_waits_again():
    job = run(lambda: wait_for("approved", timeout=DAY), advance=2 * DAY)
    assert (job.attempts, error_of(job)[:12]) == (2, "EventTimeout")
    actions.replay(DeadLetter.objects.open())
    assert settle(job).state == "waiting"
    send("approved", 1)
    assert settle(job).result == 1


def test_swallowing_the_suspension_changes_nothing(calls):
    def handler():
        try:
            with suppress(BaseException):
                sleep(DAY)
        finally:
            with suppress(BaseException):
                note("after")
        return "returned"

    job = run(handler)
    assert (job.state, calls) == ("scheduled", [])
    assert (settle(job, advance=DAY).result, calls) == ("returned", ["after"])


def test_sleeps_add_up_and_a_replay_does_not_restart_one():
    until = clock() + 10 * DAY
    job = run(lambda: [sleep(DAY), sleep(2 * DAY), sleep(0), sleep(until)], advance=2.9 * DAY)
    Job.objects.update(state="ready")
    assert history(settle(job))[-1] == ("sleep#2", "waiting")
    assert history(settle(job, advance=0.2 * DAY))[-1] == ("sleep#4", "waiting")
    assert abs(job.run_at - until) < timedelta(seconds=5)
    assert settle(job, advance=7 * DAY).state == "done"


def test_a_later_now_ends_sleeps_and_then_timeouts():
    waiter, sender = start(approval), start(lambda: [sleep(60), send("approved", "just")])
    other = start(lambda: [sleep(0.002), wait_for("never", timeout=60)])
    assert settle(waiter, now=2 * DAY).result == "just"
    assert (settle(sender).state, settle(other).state) == ("done", "dead")


def test_an_operator_ends_only_a_sleep():
    sleeper, waiter = run(lambda: [sleep(DAY), sleep(DAY)]), run(approval)
    assert actions.end_sleep(Job.objects.all()) == 1
    assert (settle(sleeper).state, settle(waiter).state) == ("scheduled", "waiting")
    assert actions.run_now(sleeper) == 1
    assert settle(sleeper).state == "done"


def test_an_event_is_private_to_its_scope_and_is_kept_for_its_time():
    job = run(lambda: wait_for("approved"))
    assert actions.send_event("approved", "theirs", scope="acme", keep=DAY)
    assert settle(job, advance=2 * DAY).state == "waiting"
    assert send("approved", "ours", keep=DAY)
    assert settle(job, advance=2 * DAY).result == "ours"
    assert run(lambda: wait_for("approved")).state == "waiting"
    assert send("approved", "anew", keep=None)
    prune.prune_records(None, 100)
    assert [event.data for event in Event.objects.all()] == ["anew"]


def test_send_refuses_what_cannot_be_stored():
    with pytest.raises(InvalidOption, match="event is empty"):
        send("")
    with pytest.raises(InvalidArguments, match="its data is a set"):
        send("approved", {1})
    assert not Event.objects.exists()


def test_a_suspended_job_frees_its_slot_and_keeps_its_line(calls):
    def handler(name):
        note(f"begin {name}")
        wait_for("go")
        note(f"end {name}")

    for options, before in [
        ({"max_running": 1}, ["begin a", "begin b"]),
        ({"ordered_by": "one line"}, ["begin a"]),
    ]:
        calls.clear()
        Event.objects.all().delete()
        declared = declare(handler, **options)
        declared.enqueue("a")
        last = settle(declared.enqueue("b"))
        assert calls == before
        send("go")
        assert settle(last).state == "done"
