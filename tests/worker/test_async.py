"""Async jobs share a runner's loop, threads and connections, and every promise still holds."""

import signal
from collections import Counter

import psutil
import pytest
from django.db.models import F

from django_leasejobs import actions
from django_leasejobs.models import DeadLetter, Job, Worker
from tests.backend.project import TASKS, tasks
from tests.support.states import LONG_LEASE, fresh, history, reaches
from tests.support.waiting import wait_for
from tests.testapp import context
from tests.testapp.jobs import basics, effects, on_loop
from tests.testapp.models import Effect

SLOTS = 60
ON_LOOP = ("--concurrency=2", f"--async-concurrency={SLOTS}")


def labels():
    return sorted(Effect.objects.values_list("label", flat=True))


def wait_until_done(count):
    wait_for(lambda: Job.objects.filter(state="done").count() == count)


def check_steps_and_their_undos_run_on_the_shared_loop(events):
    before = labels()
    kept, undone = on_loop.trip.enqueue("kept"), on_loop.trip.enqueue("undone", roll_back=True)
    assert history(reaches(kept, "done")) == history(reaches(undone, "cancelled")) == []
    assert labels() == sorted([*before, "kept flight", "kept hotel"])
    loop = events.wait_for("waiting")["loop"]
    calls = Counter((event["where"], event["loop"]) for event in events.all("on a loop"))
    assert calls == {("step", loop): 2, ("atomic step", loop): 2, ("undo", loop): 2}


def test_without_the_flag_async_jobs_take_threads_and_still_share_one_loop(workers, events):
    on_loop.waiter.enqueue_many({"n": n} for n in range(3))
    workers.start("--concurrency=2")
    events.wait_for("waiting", count=2)
    assert Job.objects.filter(state="ready").count() == 1
    events.open("finish")
    looks = [on_loop.same_loop.enqueue() for _ in range(3)]
    assert [reaches(job, "done").result for job in looks] == [True] * 3
    check_steps_and_their_undos_run_on_the_shared_loop(events)


def test_a_loop_holds_its_slots_with_few_threads_and_each_job_can_be_stopped(workers, events):
    on_loop.waiter.enqueue_many({"n": n} for n in range(SLOTS + 3))
    jobs = list(Job.objects.order_by("id"))
    worker = workers.start(*ON_LOOP, "--lease=6", "--grace=1")
    runner = events.wait_for("waiting", count=SLOTS).pid
    assert len({event["loop"] for event in events.all("waiting")}) == 1
    assert psutil.Process(runner).num_threads() < 10
    assert len({event["session"] for event in events.all("waiting")}) <= 3
    assert Worker.objects.get().async_slots == SLOTS

    reaches(basics.mark.enqueue(1), "done")  # It passes the async jobs that wait for a slot.
    assert Job.objects.filter(state="ready").count() == 3

    actions.cancel(Job.objects.filter(pk=jobs[0].pk))
    reaches(jobs[0], "cancelled")
    Job.objects.filter(pk=jobs[1].pk).update(token=F("token") + 1, state="cancelled")
    events.wait_for("interrupted", n=1)
    events.wait_for("waiting", count=SLOTS + 2)
    assert {event["n"] for event in events.all("interrupted")} == {0, 1}

    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0
    assert Job.objects.filter(state="ready", failures=0).count() == SLOTS + 1


def test_what_one_job_does_on_the_loop_costs_its_neighbours_nothing(workers, events):
    neighbour = on_loop.waiter.enqueue()
    worker = workers.start(*ON_LOOP, LONG_LEASE)
    events.wait_for("waiting")

    late = reaches(on_loop.overrun.enqueue(), "dead")
    assert history(late) == [("timeout", True)]
    assert "Event().wait()" in DeadLetter.objects.get(job=late).traceback

    reaches(on_loop.misbehave.enqueue("leave a task"), "done")
    assert events.all("task ended")
    reaches(on_loop.misbehave.enqueue("stop the loop"), "done")
    assert reaches(on_loop.misbehave.enqueue("nest"), "done").result == 0
    for how in ("exit", "cancel itself"):
        assert reaches(on_loop.misbehave.enqueue(how), "dead").failures == 1

    reaches(on_loop.leave_a_transaction_open.enqueue(), "done")
    worker.wait_for_output("left a transaction open")
    for job in [on_loop.write_once.enqueue() for _ in range(3)]:
        reaches(job, "done")
    assert labels() == ["once"]
    assert reaches(on_loop.resume.enqueue(), "done").result == 2

    events.open("finish-1")
    reaches(effects.atogether.enqueue(fail=True), "dead")
    assert labels() == ["once"]
    reaches(effects.atogether.enqueue(), "done")
    assert reaches(on_loop.iterate.enqueue(), "done").result == ["once", "attempt 1"]
    check_steps_and_their_undos_run_on_the_shared_loop(events)

    events.open("finish")
    assert (reaches(neighbour, "done").attempts, history(neighbour)) == (1, [])


def test_async_tasks_take_slots_and_a_full_runner_is_replaced(workers, events, settings):
    settings.TASKS = TASKS
    workers.start(*ON_LOOP, "--max-jobs=8", settings={"TASKS": TASKS})
    for number in range(12):
        tasks.wait_on_the_loop.enqueue(number)
    events.wait_for("waiting", count=12)
    assert sorted(Counter(event.pid for event in events.all("waiting")).values()) == [4, 8]
    events.open("finish")
    wait_until_done(12)
    assert sorted(job.result for job in Job.objects.filter(attempts=1)) == [*range(12)]


def test_a_jobs_state_moves_with_it_between_threads_and_reaches_no_other(workers, events, settings):
    settings.LEASEJOBS = context.SETTINGS
    languages, jobs = ["de", "fr", "pl"] * 4, []
    for number, language in enumerate(languages):
        with (
            context.having(context.tenant, f"t{number}"),
            context.having(context.request_id, number),
        ):
            jobs.append(on_loop.stateful.enqueue(f"job {number}", language))
    workers.start(*ON_LOOP, settings={"LEASEJOBS": context.SETTINGS})
    events.wait_for("set", count=len(jobs))
    events.open("read")
    for number, (job, language) in enumerate(zip(jobs, languages, strict=True)):
        assert reaches(job, "done").result == [
            [f"t{number}", number, None, None, "en-us"],
            [f"t{number}", number, f"job {number}", f"job {number}", language],
        ]


@pytest.mark.postgres
def test_a_job_keeps_its_session_while_it_needs_it_and_no_kind_of_job_starves(workers, events):
    workers.start("--concurrency=3", f"--async-concurrency={SLOTS}")
    kept, failing = on_loop.transact.enqueue("kept"), on_loop.transact.enqueue("lost", fail=True)
    events.wait_for("inside", count=2)
    queued = on_loop.transact.enqueue("queued")
    reaches(basics.mark.enqueue(1), "done")
    assert labels() == []
    events.open("commit")
    reaches(kept, "done"), reaches(failing, "dead"), reaches(queued, "done")
    assert labels() == ["kept", "kept", "queued", "queued"]

    paths = [on_loop.set_in_session.enqueue("search_path", f"s{n}") for n in range(8)]
    events.wait_for("set", count=8)  # More than there are threads: a search path can move.
    pinned = on_loop.set_in_session.enqueue("work_mem", "'7MB'")
    events.wait_for("set", count=9)
    events.open("read")
    for number, job in enumerate(paths):
        assert reaches(job, "done").result == ['"$user", public', f"s{number}"]
    default, changed = reaches(pinned, "done").result
    assert (default != "7MB", changed) == (True, "7MB")
    for _ in range(3):
        job = on_loop.set_in_session.enqueue("work_mem", "'7MB'")
        assert reaches(job, "done").result == [default, "7MB"]

    for _ in range(4):
        on_loop.hold_a_thread.enqueue()
    events.wait_for("holding", count=3)
    assert len(reaches(on_loop.iterate.enqueue(), "done").result) == 4
    handlers = (on_loop.limited, on_loop.ordered, on_loop.fair)
    for job in [handler.enqueue(n) for n in range(3) for handler in handlers]:
        reaches(job, "done")
    assert [event["begins"] for event in events.all("turn", kind="limited")] == [True, False] * 3
    assert [event["n"] for event in events.all("turn", kind="ordered")] == [0, 0, 1, 1, 2, 2]


def test_a_handler_that_blocks_the_loop_is_named_and_then_gets_a_loop_of_its_own(workers, events):
    worker = workers.start(*ON_LOOP, LONG_LEASE)
    first = on_loop.block.enqueue("first")
    worker.wait_for_output("is blocking the event loop")
    assert "gate(gate_name)" in worker.output
    events.open("first")
    assert history(reaches(first, "done")) == []

    second = on_loop.block.enqueue("second")
    own_loop = events.wait_for("blocking", gate="second")["loop"]
    events.open("finish")
    reaches(on_loop.waiter.enqueue(), "done")
    assert events.wait_for("waiting")["loop"] != own_loop
    assert fresh(second).state == "leased"

    on_loop.block_briefly.enqueue_many([{}] * 50)
    worker.wait_for_output("is blocking the event loop", count=2)
    assert "time.sleep(0.4)" in worker.output
    events.open("be quick")
    wait_until_done(52)
    reaches(on_loop.block_briefly.enqueue(), "done")
    assert events.all("blocking briefly")[-1]["loop"] != events.wait_for("waiting")["loop"]


def test_only_the_job_that_blocks_the_loop_for_good_is_charged(workers, events):
    on_loop.waiter.enqueue_many({"n": n} for n in range(20))
    workers.start(*ON_LOOP, LONG_LEASE, "--grace=3")
    events.wait_for("waiting", count=20)
    on_loop.held_up.enqueue()
    events.wait_for("held up")
    blocker = reaches(on_loop.block_for_ever.enqueue(), "dead")
    assert history(blocker) == [("timeout", True)]
    assert "time.sleep(3600)" in DeadLetter.objects.get(job=blocker).traceback
    events.open("finish")
    wait_until_done(21)
    assert [history(job) for job in Job.objects.filter(state="done")] == [[]] * 21


def test_a_job_that_kills_its_runner_is_found_among_many_by_halves(workers):
    on_loop.in_crowd.enqueue_many({"n": n, "kills": n == 5} for n in range(16))
    workers.burst("--concurrency=2", "--async-concurrency=16", LONG_LEASE, timeout=120)
    killer = Job.objects.get(state="dead")
    assert (killer.kwargs["n"], history(killer)[-1]) == (5, ("lost", True))
    others = Job.objects.filter(state="done", failures=0)
    assert sorted(job.attempts for job in others) == [3] * 8 + [4] * 4 + [5] * 3
