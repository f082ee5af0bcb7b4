"""`gather`, and how cancelling, replaying and pruning reach a workflow's children."""

from contextlib import suppress

import pytest

from django_leasejobs import actions
from django_leasejobs.models import Batch, DeadLetter, Job, SharedChild, Step, Wait
from django_leasejobs.store import prune
from django_leasejobs.workflows import (
    ChildFailed,
    RollBack,
    child_calls,
    gather,
    send,
    sleep,
    wait_for,
)
from tests.testapp.jobs import flows
from tests.testapp.jobs.flows import broken, note, ship, ship_once
from tests.workflows.helpers import DAY, declare, error_of, run, settle


def prune_all():
    for _ in range(3):
        prune.prune_jobs(0, 1000, None, {})
        prune.prune_records(0, 1000)


def test_results_come_in_order_whatever_the_order_of_running(monkeypatch):
    monkeypatch.setattr(child_calls, "_PAGE", 2)
    monkeypatch.setattr(child_calls, "_IN_MEMORY", 10)

    def handler():
        late = [ship.using(delay=60).bind(0), ship_once.bind(9), ship_once.bind(8)]
        return [gather([]), gather(late), gather(ship.bind(note(n)) for n in range(4))]

    empty, mixed, generated = run(handler, advance=DAY).result
    assert (empty, mixed) == ([], ["ship 0", "ship once 9", "ship once 8"])
    assert generated == [f"ship {n}" for n in range(4)]


def test_results_too_large_for_the_record_are_read_again_on_a_replay():
    large = "x" * 30_000
    job = run(lambda: [gather([ship.bind(large)]), sleep(DAY)][0], advance=2 * DAY)
    assert (job.result, job.steps.get(kind="gather").result) == ([f"ship {large}"], None)


def test_pruning_deletes_a_long_history_a_part_at_a_time(monkeypatch):
    monkeypatch.setattr(prune, "_MAX_STEPS", 2)
    run(lambda: [note(n) for n in range(5)])
    bookmarks, left = {}, []
    for _ in range(3):
        prune.prune_jobs(0, 1000, None, bookmarks)
        left.append((Job.objects.count(), Step.objects.count()))
    assert left == [(1, 3), (1, 1), (0, 0)]


def test_a_child_whose_key_is_held_is_the_job_that_holds_it(calls):
    done = settle(ship_once.enqueue(1))
    ship_once.using(delay=DAY).enqueue(2)
    bounds = [ship_once.bind(1), ship.bind(0), *map(ship_once.bind, (2, 3, 3))]
    job = run(lambda: gather(bounds))
    assert job.state == "waiting"
    Job.objects.filter(pk=done.pk).update(key_held=False)
    prune_all()
    results = ["ship once 1", "ship 0", "ship once 2", "ship once 3", "ship once 3"]
    assert settle(job, advance=DAY).result == results
    assert sorted(calls) == sorted(set(results))


def test_a_child_that_could_never_run_is_refused():
    own_key = declare(lambda: gather([own_key.bind()]), key="one")
    own_line = declare(lambda n: gather([own_line.bind(n + 1)]), ordered_by="one")
    assert "wait for itself" in error_of(settle(own_key.enqueue()))
    assert "ordered_by line" in error_of(settle(own_line.enqueue(1)))
    assert "must be handler.bind" in error_of(run(lambda: gather(["ship"])))
    assert "takes a list" in error_of(run(lambda: gather(ship.bind(1))))
    assert (Job.objects.count(), Batch.objects.count()) == (4, 0)


def test_a_dead_child_fails_the_parent_once_all_have_ended_and_replays_with_it(calls):
    broken.add("ship 0")
    job = run(lambda: gather([ship.bind(0), ship.using(delay=60).bind(1)]))
    assert job.state == "waiting"
    assert "ChildFailed: The child " in error_of(settle(job, advance=DAY))
    prune_all()
    broken.clear()
    assert actions.replay(job.dead_letters.open()) == 1
    assert settle(job).result == ["ship 0", "ship 1"]
    assert (calls, DeadLetter.objects.open().count()) == (["ship 0", "ship 1", "ship 0"], 0)


def test_a_childs_error_stays_on_record_when_the_child_is_replayed():
    def handler():
        values = gather(map(ship.bind, range(2)), return_errors=True)
        sleep(DAY)
        return [[v.state, v.error] if isinstance(v, ChildFailed) else v for v in values]

    broken.add("ship 0")
    job = run(handler)
    broken.clear()
    actions.replay(DeadLetter.objects.open())
    assert settle(job, advance=DAY).result == [["dead", "ValueError: Cannot ship 0."], "ship 1"]


@pytest.mark.parametrize("parcels", [[0, 1], [2]], ids=["the same", "others"])
def test_going_back_does_not_start_the_same_children_twice(calls, parcels):
    wanted = [0, 1]

    def handler():
        note("first")
        return [gather(map(ship.bind, wanted)), note("last")][0]

    broken.add("last")
    job = run(handler)
    broken.clear()
    wanted[:] = parcels
    actions.replay(DeadLetter.objects.open(), from_step="note")
    assert settle(job).result == [f"ship {n}" for n in parcels]
    assert (calls.count("first"), calls.count("ship 0")) == (2, 1)


def test_children_are_kept_for_their_parent_and_then_all_is_pruned():
    job = run(lambda: [gather([ship.bind(0)]), wait_for("go")][0])
    prune_all()
    assert Job.objects.count() == 2
    send("go")
    assert settle(job).result == ["ship 0"]
    Job.objects.filter(pk=ship_once.using(delay=DAY).enqueue(1).pk).update(key_until="finished")
    cancelled = run(lambda: gather([ship_once.bind(1)]))
    actions.cancel(cancelled)
    settle(cancelled, advance=DAY)
    prune_all()
    left = [model.objects.count() for model in (Job, Batch, Step, Wait, SharedChild)]
    assert left == [0, 0, 0, 0, 0]


@pytest.mark.parametrize("undoable", [False, True])
def test_cancelling_reaches_every_descendant_and_undoes_them_first(calls, undoable):
    if undoable:
        job = settle(flows.tree.enqueue("a", 2))
    else:
        job = run(lambda: gather([flows.tree.bind("a", 2)]))
    assert set(Job.objects.values_list("state", flat=True)) == {"waiting"}
    assert actions.cancel(job) == 1
    settle(job)
    assert set(Job.objects.values_list("state", flat=True)) == {"cancelled"}
    undone = [call.split()[-1] for call in calls if call.startswith("release")]
    assert sorted(undone) == ["a", "a0", "a00", "a01", "a1", "a10", "a11"]
    assert all(undone.index(name) < undone.index(name[:-1]) for name in undone if name != "a")


def test_cancelling_leaves_a_shared_child_to_its_owner():
    holder = ship_once.using(delay=DAY).enqueue(1)
    job = run(lambda: [flows.reserve(1), gather([ship_once.bind(1)])])
    actions.cancel(job)
    assert (settle(job).state, settle(holder).state) == ("cancelled", "scheduled")


def open_letters():
    return list(DeadLetter.objects.open().values_list("job_id", flat=True))


@pytest.mark.parametrize("undoable", [False, True])
@pytest.mark.parametrize("return_errors", [False, True])
@pytest.mark.parametrize("end", ["roll back", "cancel", "discard"])
def test_a_dead_child_is_discarded_and_undone_with_its_parent(calls, end, return_errors, undoable):
    child = declare(lambda: [flows.reserve("child"), note("fail")])

    def handler():
        if undoable:
            flows.reserve("parent")
        with suppress(ChildFailed):
            gather([child.bind(), ship.bind(0)], return_errors=return_errors)
        if end == "roll back":
            raise RollBack
        wait_for("never") if end == "cancel" else note("fail")

    broken.update({"fail", "ship 0"})
    job = run(handler)
    actions.cancel(job)
    actions.discard(job.dead_letters.open())
    settle(job)
    undone = [call.split()[-1] for call in calls if call.startswith("release")]
    assert (open_letters(), undone) == ([], ["child", "parent"][: 1 + undoable])
    assert not Job.objects.filter(finished_at=None).exists()
    assert not Batch.objects.filter(closed_at=None).exists()


@pytest.mark.parametrize("between", ["dead", "waiting", "done"])
def test_dead_descendants_are_discarded_at_any_depth(between):
    def branch(depth):
        below = handler.bind(depth - 1) if depth else ship.bind(0)
        gather([below], return_errors=between != "dead")
        if between == "waiting":
            wait_for("never")

    handler = declare(branch)
    broken.add("ship 0")
    job = run(lambda: [gather([handler.bind(2)], return_errors=True), wait_for("never")])
    assert open_letters()
    actions.cancel(job)
    assert (settle(job).state, open_letters()) == ("cancelled", [])


def test_a_shared_child_and_one_that_died_undoing_keep_their_letters():
    def rolls_back():
        flows.reserve(1)
        raise RollBack

    def handler():
        flows.reserve(2)
        gather([ship_once.bind(1), child.bind()], return_errors=True)
        raise RollBack

    child = declare(rolls_back)
    broken.update({"ship once 1", "release shelf 1"})
    holder = ship_once.using(delay=60).enqueue(1)
    assert run(handler, advance=DAY).state == "cancelled"
    assert sorted(open_letters()) == [holder.pk, Job.objects.get(name=child.name).pk]


def test_a_dead_child_keeps_its_letter_unless_its_parent_is_given_up():
    broken.add("ship 0")
    done = run(lambda: len(gather([ship.bind(0)], return_errors=True)))
    dead = run(lambda: gather([ship.bind(0), ship.using(delay=DAY).bind(1)]))
    actions.cancel_batch(Batch.objects.filter(parent_job_id=dead.pk))
    assert (done.state, settle(dead).state, len(open_letters())) == ("done", "dead", 3)
    prune_all()
    settle(dead)
    assert len(open_letters()) == 3
    actions.discard(dead.dead_letters.open())
    settle(dead)
    assert len(open_letters()) == 1
