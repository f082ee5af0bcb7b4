"""What only a real worker shows: its chore, its coordinator's verdicts, and waiting for a run."""

from django_leasejobs import actions
from django_leasejobs.models import Job
from tests.support.states import LONG_LEASE, fresh, history, reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import options
from tests.testapp.jobs.basics import noop


def test_a_worker_expires_debounces_and_reports_deaths(workers, events):
    actions.pause("paused")
    workers.start(LONG_LEASE, "--concurrency=2")
    reaches(noop.using(queue="paused", expires=0.2).enqueue(), "cancelled")

    first = options.slow_reindex.enqueue(1, 1)
    events.wait_for("indexing", version=1)
    second = options.slow_reindex.enqueue(1, 2)
    wait_for(lambda: fresh(second).token > 1)  # It has been turned back, beside a free thread.
    options.slow_reindex.enqueue(1, 3)
    options.slow_reindex.enqueue(2, 0)
    events.wait_for("indexing", version=0)
    reaches(noop.using(expires=0.2).enqueue(), "cancelled")  # No thread is free.
    events.open("finish")
    events.wait_for("indexed", version=3)
    seen = [(event.name, event["version"]) for event in events.all() if event["version"]]
    versions = sorted({version for _, version in seen})
    assert seen == [(name, version) for version in versions for name in ("indexing", "indexed")]
    assert fresh(first).attempts == 1
    wait_for(lambda: not Job.objects.filter(finished_at=None).exists())

    for handler, kind in ((options.overrun, "timeout"), (options.crash, "lost")):
        dead = reaches(handler.enqueue(), "dead")
        assert history(dead) == [(kind, True)]
        [mourner] = Job.objects.filter(name=options.mourn.name, args=[dead.pk])
        assert reaches(mourner, "done").result == dead.pk
