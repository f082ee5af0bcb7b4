"""`async def` workflows, whose tasks may overtake each other."""

import asyncio
from contextlib import suppress

import pytest
from asgiref.sync import async_to_sync, sync_to_async

from django_leasejobs import actions
from django_leasejobs.core.running_job import running
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.workflows import (
    agather,
    asend,
    asleep,
    astart_over,
    await_for,
    send,
    sleep,
    start_over,
    step,
)
from tests.testapp.jobs import flows
from tests.testapp.jobs.flows import anote, broken, note
from tests.testapp.models import Effect
from tests.workflows.helpers import DAY, error_of, run, settle


@pytest.mark.parametrize("check_replay", [False, True])
def test_steps_that_end_in_any_order_find_their_own_records(calls, check_replay):
    async def pipeline(name, turns):
        first = await anote(f"{name}1", turns)
        await asleep(60)
        return [first, await anote(f"{name}2"), *await agather([flows.ship.bind(name)])]

    async def handler():
        direct = await asyncio.gather(anote("slow", 20), anote("quick"))
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(pipeline(*each)) for each in [("a", 20), ("b", 0)]]
        await asleep(60)
        return [direct, *(task.result() for task in tasks)]

    job = run(handler, advance=DAY, check_replay=check_replay)
    assert job.result == [["slow", "quick"], ["a1", "a2", "ship a"], ["b1", "b2", "ship b"]]
    assert len(calls) == len(set(calls)) == 8


def test_a_race_has_the_same_winner_and_the_same_order_on_every_replay():
    seen = []

    async def handler():
        slow, late, fast = tasks = [
            asyncio.ensure_future(call)
            for call in (anote("slow", 100), await_for("late"), anote("fast"))
        ]
        order = []
        for task in tasks:
            task.add_done_callback(lambda task: order.append(tasks.index(task)))
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait([slow, late])
        seen.append((done == {fast}, order))
        await asleep(60)

    job = run(handler)
    send("late")
    assert settle(job, advance=DAY).state == "done"
    assert seen == [(True, [2, 0, 1])] * 3


@pytest.mark.parametrize("ask", [anote, sync_to_async(note)], ids=["async", "sync"])
def test_a_task_that_waits_lets_the_others_go_on(ask):
    async def answer():
        for what in "abc":
            await ask(what)
        await asend("reply", 7)

    async def handler():
        return await asyncio.gather(await_for("reply"), answer())

    assert run(handler).result == [7, None]


def test_a_sleep_beside_a_wait_ends_on_time_and_so_does_the_wait(calls):
    async def remind():
        await asleep(DAY)
        await anote("remind")
        await asleep(30 * DAY)

    async def handler():
        reminding = asyncio.create_task(remind())
        try:
            return await await_for("paid")
        finally:
            reminding.cancel()

    job = run(handler, advance=0.9 * DAY)
    assert (job.state, calls) == ("waiting", [])
    assert (settle(job, advance=0.2 * DAY).state, calls) == ("waiting", ["remind"])
    send("paid", 5)
    assert settle(job).result == 5


def test_a_step_that_is_retried_lets_its_neighbour_finish_once(calls):
    @step(max_attempts=2)
    async def flaky():
        return flows.do("flaky")

    async def handler():
        return await asyncio.gather(flaky(), anote("slow", 20))

    broken.add("flaky")
    job = run(handler)
    assert (job.state, calls) == ("dead", ["flaky", "slow", "flaky"])
    broken.clear()
    actions.replay(DeadLetter.objects.open())
    assert settle(job).result == ["flaky", "slow"]


def test_atomic_steps_side_by_side_have_a_transaction_each():
    @step(atomic=True, max_attempts=1)
    async def write(label):
        await Effect.objects.acreate(label=label)
        await asyncio.sleep(0.002)
        flows.do(label)

    async def handler():
        await asyncio.gather(*map(write, "abc"), return_exceptions=True)

    broken.add("b")
    assert run(handler).state == "done"
    assert sorted(Effect.objects.values_list("label", flat=True)) == ["a", "c"]


def test_calls_that_a_replay_could_mix_up_are_refused():
    keyed = step(key="{n}")(_slow)

    async def branch(name):
        await anote(name)
        await anote("the same")

    async def twins():
        await asyncio.gather(branch("a"), branch("b"))

    async def same_key():
        await asyncio.gather(keyed(1), keyed(1))

    assert "with the same arguments" in error_of(run(twins))
    assert "twice at once" in error_of(run(same_key))


async def _slow(n):
    await asyncio.sleep(0.001)


@pytest.mark.parametrize("call", [lambda: note("x"), lambda: sleep(1)])
def test_a_call_that_would_block_the_loop_is_refused(call):
    async def handler():
        call()

    assert "would block the event loop" in error_of(run(handler))


def test_a_step_that_swallows_its_cancellation_gets_no_record(calls):
    @step
    async def stubborn():
        await sync_to_async(actions.cancel)(Job.objects.all())
        running.get().request_stop("cancel")
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    async def handler():
        await stubborn()
        await anote("too late")

    job = run(handler)
    assert (job.state, job.steps.count(), calls) == ("cancelled", 0, [])


def test_an_async_workflow_starts_over_and_is_undone(calls):
    async def handler(month):
        await sync_to_async(flows.charge)(month)
        await (astart_over(2) if month == 1 else await_for("never"))

    job = run(handler, 1, advance=DAY)
    actions.cancel(job)
    assert (settle(job).state, calls) == ("cancelled", ["charge 1", "charge 2", "refund payment 2"])


ASYNC_CALLS = {
    "anote": lambda: anote("x"),
    "asleep()": lambda: asleep(1),
    "await_for('go')": lambda: await_for("go"),
    "agather()": lambda: agather([flows.ship.bind(1)]),
    "astart_over()": astart_over,
}


@pytest.mark.parametrize("name", ASYNC_CALLS)
def test_a_call_under_asyncio_run_is_refused(calls, name):
    job = run(lambda: [asyncio.run(ASYNC_CALLS[name]()), sleep(1)], advance=DAY)
    assert f"{name} runs on an event loop that is not the job's" in error_of(job)
    assert (job.attempts, calls) == (1, [])


def test_asyncio_run_is_refused_below_an_async_handler_too():
    async def handler():
        await sync_to_async(lambda: asyncio.run(anote("x")))()

    assert "async_to_sync" in error_of(run(handler))


def test_sync_code_calls_an_async_step_through_async_to_sync(calls):
    def both(what):
        return [async_to_sync(anote)(what), sleep(1)][0]

    async def handler():
        return await sync_to_async(both)("b")

    results = [run(both, "a", advance=DAY).result, run(handler, advance=DAY).result]
    assert results == calls == ["a", "b"]


@pytest.mark.parametrize("name", ASYNC_CALLS)
def test_a_call_that_is_never_awaited_is_a_dead_letter(name):
    def plain():
        ASYNC_CALLS[name]()

    async def forgets():
        plain()

    async def leaves_a_task():
        asyncio.create_task(ASYNC_CALLS[name]())  # noqa: RUF006

    for handler in (plain, forgets, leaves_a_task):
        error = error_of(run(handler))
        assert f"{name} was called and never awaited" in error
        assert "async_to_sync" in error


def test_starting_over_does_not_hide_a_call_that_was_never_awaited():
    assert "never awaited" in error_of(run(lambda: [anote("x"), start_over()], advance=DAY))


def test_a_call_may_be_awaited_after_a_wait_or_be_cancelled(calls):
    async def handler():
        later = anote("later")
        await asleep(60)
        await later
        asyncio.create_task(anote("cancelled")).cancel()

    assert (run(handler, advance=DAY).state, calls) == ("done", ["later"])
