"""What one handler does to its runner must not reach the next."""

import signal
from collections import Counter

import pytest

from django_leasejobs.models import DeadLetter, Job
from tests.support.states import LONG_LEASE, fresh, history, reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics, faults
from tests.testapp.models import Effect

# Python warns against forking a process that has threads, and test workers make warnings errors.
FORKING = {"PYTHONWARNINGS": ""}


def test_system_exit_and_other_odd_exceptions_are_ordinary_failures(workers, events):
    jobs = {
        handler.enqueue(number): error.__name__
        for handler in (faults.raise_odd, faults.araise_odd)
        for number, error in enumerate(faults.ODD_ERRORS)
    }
    workers.burst()
    for job, name in jobs.items():
        assert history(job) == [("raised", True)] * 2
        assert DeadLetter.objects.get(job=job).error.startswith(name)
    assert len({event.pid for event in events.all("started")}) == 1


def test_a_handlers_forked_child_exits_and_does_not_speak_for_the_job(workers):
    job = faults.fork_and_exit.enqueue()
    workers.burst(env=FORKING)
    assert (fresh(job).state, fresh(job).result, history(job)) == ("done", 7, [])


def test_a_handler_can_terminate_its_forked_child(workers, events):
    job = faults.terminate_child.enqueue()
    workers.start(env=FORKING)
    events.wait_for("forked")
    events.open("finish")
    assert reaches(job, "done").result == -signal.SIGTERM


def test_the_next_job_in_a_thread_starts_as_clean_as_a_request(workers, events):
    looks = []
    for how in ("atomic", "broken", "autocommit", "sql", "closed"):
        faults.litter.enqueue(how)
        looks.append(faults.look_around.enqueue())
    worker = workers.burst("--concurrency=1")
    assert [fresh(job).result for job in looks] == [["en-us", "UTC", None, True]] * 5
    assert list(Effect.objects.values_list("label", flat=True)) == ["clean"] * 5
    assert set(Job.objects.values_list("state", "attempts")) == {("done", 1)}
    assert not events.all("stale hook")
    assert worker.output.count("left a transaction open") == 4


def test_each_of_several_runners_takes_its_share_of_jobs(workers, events):
    faults.innocent.enqueue_many({"n": n} for n in range(7))
    worker = workers.start("--processes=3", "--concurrency=2")
    events.wait_for("started", count=6)
    shares = Counter(event.pid for event in events.all("started"))
    assert shares == dict.fromkeys(worker.runner_pids(), 2)
    events.open("finish")
    wait_for(lambda: Job.objects.filter(state="done", attempts=1).count() == 7)


def test_a_runner_is_replaced_after_max_jobs_and_finishes_what_it_started(workers, events):
    slow = faults.innocent.using(priority=1).enqueue()
    worker = workers.start("--max-jobs=4", LONG_LEASE)
    first = events.wait_for("started").pid
    basics.mark.enqueue_many({"n": n} for n in range(10))
    wait_for(lambda: Job.objects.filter(state="done", attempts=1).count() == 10)
    shares = Counter(event.pid for event in events.all())
    assert max(shares.values()) <= 4
    assert first in worker.runner_pids()
    events.open("finish")
    assert (reaches(slow, "done").attempts, history(slow)) == (1, [])
    wait_for(lambda: first not in worker.runner_pids())


def test_a_runner_above_max_memory_is_replaced_between_jobs(workers, events):
    jobs = [faults.leak.enqueue(megabytes) for megabytes in (0, 0, 200, 0)]
    worker = workers.burst("--max-memory=200MB", "--concurrency=1")
    first, *others = [event.pid for event in events.all("started")]
    assert [pid == first for pid in others] == [True, True, False]
    assert {(fresh(job).state, fresh(job).attempts) for job in jobs} == {("done", 1)}
    assert f"Runner {first} uses more than 200 MB" in worker.output


@pytest.mark.postgres
def test_a_worker_does_not_grow_with_the_jobs_it_has_run_even_with_debug_on(workers, events):
    worker = workers.start(settings={"DEBUG": True})

    def size_after(rounds):
        for _ in range(rounds):
            basics.echo.enqueue_many({"value": "x" * 4000} for _ in range(400))
            wait_for(lambda: not Job.objects.exclude(state="done").exists())
        return sum(process.memory_info().rss for process in worker.processes()) >> 20

    warm = size_after(4)
    # Keeping each job's arguments, or the statement that stored its result, would take 32 MB.
    assert size_after(20) - warm < 20
    faults.query.enqueue_many({} for _ in range(20))
    events.wait_for("queries", count=20)
    assert {event["kept"] for event in events.all("queries")} == {0}
