"""The manual's order, from its first step to its end."""

from django_leasejobs.models import Wait
from django_leasejobs.workflows import send
from tests.testapp.jobs import flows
from tests.workflows.helpers import DAY, history, settle


def test_an_approved_order_runs_each_step_once(calls):
    job = settle(flows.fulfil.enqueue(42))
    assert (job.state, job.leased_by, job.due_at) == ("waiting", "", None)
    assert flows.fulfil.enqueue(42).duplicate
    send("approved:42")
    assert settle(job).state == "scheduled"
    assert settle(job, advance=DAY, check_replay=True).result == ["ship 0", "ship 1"]
    assert calls == ["reserve 42", "charge 42", "ship 0", "ship 1"]
    labels = ["reserve", "charge", "approved:42", "sleep", "gather"]
    assert history(job) == [(label, "done") for label in labels]
    assert (job.failures, Wait.objects.count()) == (0, 0)


def test_an_order_that_no_one_approves_is_undone_latest_first(calls):
    job = settle(flows.fulfil.enqueue(42), advance=2.9 * DAY, check_replay=True)
    assert job.state == "waiting"
    settle(job, advance=DAY, check_replay=True)
    assert (job.state, job.cancel_reason) == ("cancelled", "No one approved it.")
    assert calls == ["reserve 42", "charge 42", "refund payment 42", "release shelf 42"]
    assert not flows.fulfil.enqueue(42).duplicate
