"""`on_runner_start` and `on_runner_end`."""

import pytest

from django_leasejobs import on_runner_end, on_runner_start
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Job
from tests.testapp.jobs import basics

HOOKED = {"LEASEJOBS": {"IMPORTS": ["tests.projects.runner_hooks"]}}


def enqueue_use_client():
    job = basics.agated.enqueue()
    Job.objects.filter(pk=job.pk).update(name="use_client")


@pytest.mark.parametrize("flags", [[], ["--inline"]])
def test_hooks_enclose_a_runners_jobs(workers, events, flags):
    enqueue_use_client()
    worker = workers.burst(*flags, settings=HOOKED)
    assert [(event.name, event.data) for event in events.all()] == [
        ("set_up", {"main": True}),
        ("opened", {"jobs": 1}),
        ("used", {"opened": True}),
        ("closed", {"same_loop": True}),
        ("torn_down", {}),
    ]
    assert len({event.pid for event in events.all()}) == 1
    assert "The hook close_client has failed" in worker.output


def test_no_job_runs_in_a_runner_whose_start_hook_raised(workers, events):
    enqueue_use_client()
    events.open("broken")
    workers.start(settings=HOOKED, wait=False).wait_for_output("ValueError: no licence", count=2)
    assert Job.objects.get().attempts == 0


def generator():
    yield


@pytest.mark.parametrize("decorator", [on_runner_start, on_runner_end])
@pytest.mark.parametrize(
    ("hook", "message"),
    [(generator, "a generator"), (lambda sender: None, "no arguments"), ("x", "on a function")],
)
def test_what_cannot_be_a_hook_is_refused(decorator, hook, message):
    with pytest.raises(InvalidOption, match=message):
        decorator(hook)
