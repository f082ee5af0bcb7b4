"""Workflows in real workers."""

import pytest

from django_leasejobs import actions
from django_leasejobs.models import Job
from django_leasejobs.workflows import send
from tests.support.states import reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import flows
from tests.testapp.models import Effect

HANDLERS = (flows.whole, flows.awhole)


def labels(prefix):
    found = Effect.objects.filter(label__contains=prefix).order_by("pk")
    return list(found.values_list("label", flat=True))


@pytest.mark.parametrize("flags", [[], ["--async-concurrency=20"]], ids=["threads", "loop"])
def test_one_thread_serves_parents_that_wait_and_their_children(workers, flags):
    workers.start("--concurrency=1", *flags)
    jobs = {f"{h.__name__}{n}": h.enqueue(f"{h.__name__}{n}") for h in HANDLERS for n in range(3)}
    wait_for(lambda: Job.objects.filter(state="waiting").count() == len(jobs))
    for name in ("whole0", "awhole0"):
        actions.cancel(jobs[name])
        reaches(jobs.pop(name), "cancelled")
    assert labels("undo") == ["undo whole0 first"]
    for name in jobs:
        send(f"go:{name}", {"for": name})
    for name, job in jobs.items():
        reaches(job, "done")
        job.refresh_from_db()
        assert job.result == [{"for": name}, name, ["ship 0", "ship 1", "ship 2"]]
        assert Effect.objects.filter(label=f"{name} first").count() == 1
        assert not job.history.exists()


def test_after_a_crash_only_the_step_that_was_running_is_repeated(workers, events):
    job = flows.gated.enqueue("x")
    first = workers.start("--lease=2")
    events.wait_for("held")
    first.kill()
    events.open("x")
    workers.start()
    reaches(job, "done")
    assert (labels("x"), len(events.all("held"))) == (["x first", "x second"], 2)
