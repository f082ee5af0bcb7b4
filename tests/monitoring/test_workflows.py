"""Workflows in health, metrics, `why` and the other commands."""

import json
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone

from django_leasejobs import actions, monitoring
from django_leasejobs.models import DeadLetter, Event, Job, Step, Wait
from django_leasejobs.store.claim import ClaimingWorker, claim_by_id
from django_leasejobs.testing import drain
from django_leasejobs.values.scopes import scoped
from django_leasejobs.worker.chores import expire_jobs
from django_leasejobs.workflows import send
from tests.monitoring.helpers import BEARER, HOUR, ago, change, leasejobs, problems, worker_row
from tests.testapp.jobs import flows, operated
from tests.testapp.models import Effect

pytestmark = pytest.mark.django_db


def run(handler, *args, **kwargs):
    job = handler.enqueue(*args, **kwargs)
    drain(follow_retries=True)
    job.refresh_from_db()
    return job


def reasons(job):
    return {reason.code: reason.text for reason in monitoring.why(job)}


def test_an_honest_wait_has_no_age_even_with_no_worker(client):
    run(operated.approval, 1, timeout=None)
    run(operated.approval, 2, timeout=timedelta(days=400))
    run(operated.family, 2, delay=timedelta(days=400))
    send("an event that no one waits for")
    Event.objects.update(sent_at=ago(HOUR))
    drain(advance=timedelta(days=1))
    run(operated.napper)
    assert problems(client) == []
    [queue] = monitoring.snapshot().queues
    assert (queue.age, queue.due.value, queue.waiting.value) == (None, 0, 3)
    metrics = client.get("/leasejobs/metrics/", headers=BEARER).content.decode()
    assert 'leasejobs_queue_jobs{queue="default",state="waiting"} 3.0' in metrics
    assert "WAITING" in leasejobs("status")[1]


def time_out():
    job = run(operated.approval, 1)
    Wait.objects.update(due_at=ago(HOUR))
    job.steps.filter(kind="event").update(until=ago(HOUR))
    return job


def get_the_event():
    job = run(operated.approval, 1)
    send("approved:1")
    Event.objects.update(sent_at=ago(HOUR))
    return job


def lose_the_last_child():
    job = run(operated.family, 2, delay=HOUR)
    actions.cancel(Job.objects.filter(state="scheduled"))
    Job.objects.filter(state="cancelled").update(finished_at=ago(HOUR))
    return job


@pytest.mark.parametrize("end_the_wait", [time_out, get_the_event, lose_the_last_child])
def test_an_overdue_wake_up_fails_health_until_a_worker_sees_to_it(client, end_the_wait):
    job = end_the_wait()
    assert problems(client) == [("age", "wake_up")]
    [queue] = monitoring.snapshot().queues
    assert (queue.oldest_job_id, queue.due.value, round(queue.age / HOUR)) == (job.pk, 1, 1)
    assert "yet to be woken" in reasons(job)["wake_up"]
    actions.pause("default")
    assert monitoring.health().ok
    actions.resume("default")
    drain(follow_retries=True)
    assert Job.objects.get(pk=job.pk).finished_at
    assert monitoring.health().ok


def test_the_end_of_one_child_of_several_is_no_overdue_wake_up():
    run(operated.family, 3, delay=HOUR)
    watched = Job.objects.get(pk=Wait.objects.get().watched_job_id)
    actions.cancel(watched)
    change(watched, finished_at=ago(HOUR))
    assert monitoring.health().ok


def test_why_says_what_a_workflow_waits_for_and_until_which_day():
    worker_row()
    job = run(operated.approval, 42)
    with timezone.override("Pacific/Kiritimati"):
        until = timezone.localtime(job.steps.get(kind="event").until)
        status, text = leasejobs("why", job.pk)
    assert (status, text.count("\n")) == (0, 2)
    assert f"It waits for approved:42 until {until:%A, %Y-%m-%d %H:%M:%S} +14, in 3 d." in text
    assert "with no timeout" in reasons(run(operated.approval, 43, timeout=None))["event"]
    assert list(reasons(run(operated.napper))) == ["sleep"]

    [reason] = monitoring.why(run(operated.with_a_dead_child, 3))
    last = Job.objects.latest("pk").pk
    assert reason.text == f"It waits for 1 of its 5 children: #{last}. 1 child is dead."
    assert reason.job_ids == (last,)


def test_why_names_a_retrying_step_a_rollback_and_a_failed_undo():
    retrying = operated.declined.enqueue(2)
    with pytest.raises(ValueError, match="declined"):
        drain()
    assert f"Its step {operated.charge.name} has failed" in reasons(retrying)["not_due"]
    actions.cancel(retrying)
    assert "undoing" in reasons(retrying)
    for order in (12, 13):
        send(f"approved:{order}", False)
    assert "Reason: It was turned down." in reasons(run(operated.approval, 12))["cancelled"]
    assert "died while undoing" in reasons(run(operated.approval, 13))["dead"]


def test_send_says_whom_it_reached():
    job = run(operated.approval, 42)
    assert leasejobs("send", "approved:42", "{by")[0] == 2
    assert leasejobs("send", " ")[0] == 2
    assert not Event.objects.exists()
    _, text = leasejobs("send", "approved:42", "--scope", "acme", "--keep", "1h")
    assert "No job waits for it yet. Jobs of other scopes do. To reach them, leave out" in text
    assert Event.objects.filter(name__stored=scoped("acme", "approved:42")).exists()
    assert "1 job waited" in leasejobs("send", " approved:42", '{"by": "ann"}')[1]
    assert "sent before" in leasejobs("send", "approved:42", "2")[1]
    drain()
    assert Job.objects.get(pk=job.pk).result == {"by": "ann"}


def test_wake_ends_sleeps_only_if_every_job_sleeps():
    sleeper, waiter = run(operated.napper), run(operated.approval, 1)
    status, text = leasejobs("wake", sleeper.pk, waiter.pk)
    assert (status, drain()) == (1, 0)
    assert f"No sleep to end for #{waiter.pk}" in text
    assert leasejobs("wake", f"#{sleeper.pk}") == (0, "Ended the sleep of 1 job.\n")
    drain()
    assert Job.objects.get(pk=sleeper.pk).result == "awake"


def test_steps_lists_the_names_that_replay_goes_back_to():
    job = run(operated.declined, 2)
    assert "Card 2 was declined" in leasejobs("steps", job.pk)[1]
    steps = json.loads(leasejobs("steps", job.pk, "--json")[1])
    assert [(step["state"], step["attempts"]) for step in steps] == [("done", 1), ("failed", 2)]
    assert f"in the step {steps[1]['label']}" in leasejobs("replay", "--dry-run")[1]
    for wrong in ("reserv", ""):
        assert leasejobs("replay", job.pk, "--from-step", wrong)[0] == 2
        assert leasejobs("replay", job.pk, "--from-step", wrong, "--dry-run")[0] == 2
    assert DeadLetter.objects.open().exists()
    for name in (steps[0]["label"], "reserve"):
        assert leasejobs("replay", job.pk, "--from-step", name) == (0, "Replayed 1 job.\n")
        drain(follow_retries=True)
    assert Effect.objects.filter(label="reserve 2").count() == 3
    assert leasejobs("steps", job.pk + 1)[0] == 1


def test_steps_shows_no_wait_for_a_job_that_has_ended():
    job = run(operated.approval, 1)
    assert "until" in leasejobs("steps", job.pk)[1]
    actions.cancel(job)
    drain()
    text = leasejobs("steps", job.pk)[1]
    assert ("not finished" in text, "until" in text) == (True, False)


def test_verify_warns_of_steps_that_the_code_has_lost():
    waiting, _ = run(operated.approval, 1), run(operated.declined, 2)
    run(operated.long_history, 1)
    Step.objects.filter(name=operated.count.name).update(name="of.a.finished_job")
    assert "Warning" not in leasejobs("verify", "--strict")[1]
    Step.objects.filter(name=operated.reserve.name).update(name="shop.old_reserve")
    status, text = leasejobs("verify")
    assert (status, text.count("Warning")) == (0, 2)
    assert f"1 job, from #{waiting.pk}: {operated.approval.name} has a record of the step " in text
    assert "shop.old_reserve, which this code lacks, so the record cannot be undone" in text
    assert leasejobs("verify", "--strict")[0] == 1


def test_verify_fails_for_a_waiting_job_whose_handler_is_gone():
    change(run(operated.approval, 1), name="shop.gone")
    status, text = leasejobs("verify")
    assert (status, "shop.gone" in text) == (1, True)


def test_cancel_undoes_workflows_and_changes_nothing_unless_every_job_can_be_cancelled():
    dead, undoable = run(operated.declined, 2), run(flows.fulfil, 1)
    waiting, running = flows.ship.enqueue(1), flows.ship.enqueue(2)
    claim_by_id(ClaimingWorker("test", 60), running.pk)
    status, text = leasejobs("cancel", waiting.pk, dead.pk, 0)
    assert (status, Job.objects.get(pk=waiting.pk).state) == (1, "ready")
    assert f"Cannot cancel #0, #{dead.pk}," in text
    assert leasejobs("cancel", f"#{waiting.pk},{running.pk}", undoable.pk)[1].splitlines() == [
        "Cancelled 1 job.",
        "Asked 1 job to stop.",
        "1 job will run the undos first, and then end cancelled.",
    ]
    assert leasejobs("cancel", undoable.pk)[0] == 1
    drain()
    assert Job.objects.get(pk=undoable.pk).state == "cancelled"
    assert undoable.steps.filter(kind="undo", state="done").count() == 2


def test_a_task_id_stands_for_its_latest_job_in_every_subcommand():
    task_id = "0b9e1c52-7f0a-4c5e-9d55-3a1f6f0e8a11"
    first, job, dead = flows.ship.enqueue(0), run(operated.napper), run(operated.declined, 2)
    Job.objects.filter(pk__in=[first.pk, job.pk]).update(task_id=task_id)
    Job.objects.filter(pk=dead.pk).update(task_id="order-7")
    for typed in (task_id, f" [{task_id.upper()}]", task_id.replace("-", "")):
        assert f"#{job.pk} is scheduled" in leasejobs("why", typed)[1]
    assert [leasejobs(name, task_id)[0] for name in ("steps", "wake", "cancel")] == [0, 0, 0]
    assert "Would replay 1 job" in leasejobs("replay", "order-7", "--dry-run")[1]
    assert "Discarded 1" in leasejobs("discard", "order-7")[1]
    assert leasejobs("why", "order-8")[0] == 2
    status, text = leasejobs("why", task_id.replace("a", "b"))
    assert (status, "No job has the task id" in text) == (1, True)


def test_the_log_and_why_tell_of_a_workflow_that_expired_while_suspended(caplog):
    plain, undoable = run(operated.napper), run(flows.fulfil, 1)
    unstarted = flows.ship.enqueue(1)
    Job.objects.update(expires_at=ago(HOUR))
    assert "will not go on" in reasons(plain)["expires"]
    expire_jobs.run(SimpleNamespace(leases=SimpleNamespace(refusals=SimpleNamespace(jobs=None))))
    assert {text for text in caplog.messages if "expired" in text} == {
        f"Cancelled 1 of the jobs of {unstarted.name}: they expired unstarted.",
        f"Cancelled 1 of the jobs of {plain.name}: they expired while they waited to go on.",
        f"Undoing 1 of the jobs of {undoable.name}: they expired while they waited to go on.",
    }
    assert "It expired." in reasons(undoable)["undoing"]
    drain()
    assert "part of the way through" in reasons(plain)["cancelled"]
    assert "Reason: It expired." in reasons(undoable)["cancelled"]
