"""Order with real workers: across a crash, and when a lease cannot be renewed."""

from django_leasejobs.models import Job
from tests.support.states import reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs.lines import entry, heedful


def test_two_workers_keep_every_line_in_order_across_a_crash(workers, events):
    accounts, numbers = "abcd", range(12)
    entry.enqueue_many(
        {"account": account, "number": number, "wait": number == 5}
        for number in numbers
        for account in accounts
    )
    doomed = workers.start("--lease=2")
    events.wait_for("started", number=5, count=len(accounts))
    workers.start(), workers.start()
    doomed.kill()
    events.open("finish")
    wait_for(lambda: not Job.objects.exclude(state="done").exists())
    for account in accounts:
        seen = [(event["number"], event.name) for event in events.all(account=account)]
        assert [number for number, _ in seen] == sorted(number for number, _ in seen)
        assert {number for number, name in seen if name == "ended"} == set(numbers)
        assert seen.count((5, "started")) == 2


def test_an_ordered_job_has_stopped_before_its_successor_starts(proxy, workers, events):
    job = heedful.enqueue("a")
    workers.start("--lease=4", "--grace=3600", database=proxy.database)
    events.wait_for("started")
    workers.start()
    proxy.swallow(new=True)
    successor = events.wait_for("started", attempt=2)
    events.wait_for("running", attempt=2, count=10)
    assert events.all("running", attempt=1)[-1].time < successor.time
    events.open("finish")
    assert reaches(job, "done").failures == 0
