"""Code that changes, or does not do the same each time, while runs are in flight."""

import itertools

import pytest

from django_leasejobs import actions
from django_leasejobs.models import DeadLetter
from django_leasejobs.testing import DrainError
from django_leasejobs.workflows import gather, registry, sleep, step
from tests.testapp.jobs import flows
from tests.testapp.jobs.flows import do, note
from tests.workflows.helpers import DAY, error_of, run, settle


@pytest.fixture(autouse=True)
def own_steps(monkeypatch):
    monkeypatch.setattr(registry, "_steps", dict(registry._steps))


def named(name, **options):
    return step(name=name, **options)(lambda number=1: do(f"{name} {number}"))


def across_a_deploy(old, new):
    code = [old]
    job = run(lambda: [code[-1](), sleep(DAY)][0])
    code.append(new)
    return settle(job, advance=DAY)


def test_steps_can_be_added_removed_reordered_and_renamed(calls):
    a, b, c, d = (named(name) for name in "abcd")
    job = across_a_deploy(
        lambda: [a(1), b(1), a(2), c(1)],
        lambda: [d(1), named("renamed", aliases=["c"])(1), a(number=1), a(2)],
    )
    assert job.result == ["d 1", "c 1", "a 1", "a 2"]
    assert calls == ["a 1", "b 1", "a 2", "c 1", "d 1"]


def test_other_arguments_are_a_dead_letter_that_names_both_and_hides_secrets(calls):
    pay = step(name="pay")(lambda amount, password: do(amount))
    job = across_a_deploy(lambda: pay(5, "hunter2hunter2"), lambda: pay(7, "hunter2hunter2"))
    error = error_of(job)
    assert "pay is on record with (amount=5, " in error
    assert "now called with (amount=7, " in error
    assert ("hunter2" in error, calls) == (False, [5])
    actions.replay(DeadLetter.objects.open(), from_step="pay")
    assert settle(job, advance=DAY).result == 7


@pytest.mark.parametrize("bound", [flows.ship.bind(2), flows.ship_once.bind(1)])
def test_other_children_are_a_dead_letter(bound):
    job = across_a_deploy(lambda: gather([flows.ship.bind(1)]), lambda: gather([bound]))
    assert "WorkflowChanged" in error_of(job)


def test_a_step_that_failed_may_be_mended_with_other_arguments():
    flows.broken.add("wrong")
    words = ["wrong"]
    job = run(lambda: note(words[-1]))
    words.append("right")
    actions.replay(DeadLetter.objects.open())
    assert settle(job).result == "right"


def test_an_undo_whose_step_is_gone_is_a_dead_letter_until_an_alias_finds_it(calls):
    old = named("old", undo=lambda result, number: None)
    job = run(lambda: [old(1), sleep(DAY)])
    del registry._steps["old"]
    actions.cancel(job)
    assert "add the old name to its aliases" in error_of(settle(job))
    named("new", aliases=["old"], undo=lambda result, number: do(f"undo {result}"))
    actions.replay(DeadLetter.objects.open())
    assert (settle(job).state, calls) == ("cancelled", ["old 1", "undo old 1"])


def test_check_replay_finds_what_a_plain_drain_does_not():
    for make, problem in [
        (lambda counter: lambda: note(next(counter)), "is on record with"),
        (lambda counter: lambda: next(counter) or note("x"), "did not when it ran again"),
    ]:
        assert run(make(itertools.count())).state == "done"
        with pytest.raises(DrainError, match=problem):
            run(make(itertools.count()), check_replay=True)


def test_check_replay_counts_no_attempt_and_repeats_no_step(calls):
    runs = []
    job = run(lambda: [runs.append(1), *map(note, "abc")], check_replay=True, limit=0)
    assert (job.state, job.attempts, len(runs), calls) == ("done", 1, 4, ["a", "b", "c"])
