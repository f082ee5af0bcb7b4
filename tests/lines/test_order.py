"""Jobs with one `ordered_by` value run one at a time, in order of enqueue."""

import pytest

from django_leasejobs import actions, batch, job
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.store import lines
from django_leasejobs.testing import drain, run_twice
from tests.backend.project import TASKS, tasks
from tests.store.helpers import (
    Elsewhere,
    open_transaction,
    record,
    succeed,
    take,
    wait_for_lock_waiter,
)
from tests.support.states import fresh
from tests.testapp.jobs.lines import also_ordered, everything, ordered


def attempt_all():
    """Run what is due. A failure is recorded, and its retry waits."""
    while True:
        try:
            return drain()
        except Exception as error:
            if isinstance(error, AssertionError):
                raise


def hand_out():
    lines.advance(lines.page("", 100).free)
    return take()


def test_only_the_first_job_of_each_line_can_be_claimed(db):
    a1, a2, b1, _, free = map(ordered.enqueue, ["a1", "a2", "b1", "b2", "-"])
    first, *others = hand_out()
    assert [claim.id for claim in (first, *others)] == [a1.id, b1.id, free.id]
    assert [claim.must_not_overlap for claim in others] == [True, False]
    assert hand_out() == []
    succeed(first)
    assert [claim.id for claim in hand_out()] == [a2.id]


def test_no_handler_queue_priority_or_delay_lets_a_job_overtake(ran):
    ordered.using(delay=60, priority=-5).enqueue("a1")
    also_ordered.using(queue="other", priority=50).enqueue("a2")
    ordered.enqueue_many({"label": label} for label in ("a3", "-", "a4"))
    with batch(on_finish=ordered.bind("a6")) as members:
        members.add(ordered.bind("a5"))
    drain()
    assert ran == ["-"]
    drain(now=120)
    assert ran == ["-", "a1", "a2", "a3", "a4", "a5", "a6"]


@pytest.mark.parametrize("how", ["fail", "snooze"])
def test_a_retry_or_a_snooze_holds_its_line_and_no_other(ran, how):
    ordered.enqueue("a1", how), ordered.enqueue("a2"), ordered.enqueue("b1")
    attempt_all()
    assert ran == ["a1", "b1"]
    drain(now=86400)
    assert ran == ["a1", "b1", "a1", "a2"]


def discard_as_version_one_does(letters):
    letters.update(resolution="discarded", closed_at=letters[0].died_at)


@pytest.mark.parametrize(
    ("release", "then"),
    [
        (actions.replay, ["a1", "a2"]),
        (lambda letters: actions.replay(letters, args=["b1"]), ["b1", "a2"]),
        (actions.discard, ["a2"]),
        (discard_as_version_one_does, ["a2"]),
    ],
)
def test_a_dead_letter_holds_its_line_until_it_is_closed(ran, release, then):
    ordered.enqueue("a1", "die"), ordered.enqueue("a2")
    attempt_all()
    drain(now=86400)
    assert ran == ["a1"]
    release(DeadLetter.objects.all())
    drain()
    assert ran == ["a1", *then]


def test_a_cancelled_job_leaves_its_line_but_not_while_it_runs(db):
    first, second, third = map(ordered.enqueue, ["a1", "a2", "a3"])
    [running] = hand_out()
    actions.cancel([first, second])
    assert hand_out() == []
    record(running)
    assert [claim.id for claim in hand_out()] == [third.id]


def test_lines_are_private_to_a_scope(ran, tenants):
    for name in ("x", "y", None):
        with tenants(name):
            ordered.enqueue(f"a1{name}", "snooze" if name == "x" else None)
            ordered.enqueue(f"a2{name}")
    drain()
    assert sorted(ran) == ["a1None", "a1x", "a1y", "a2None", "a2y"]


def test_order_fairness_a_rate_and_a_scope_hold_together(ran, tenants):
    with tenants("x"):
        first, second, *_ = map(everything.enqueue, ["a1", "a1", "a2", "a3", "b1"])
    drain()
    assert ran == ["a1", "b1", "a1"]
    drain(now=7200)
    assert len(ran) == 5
    assert fresh(first).finished_at <= fresh(second).started_at


def test_a_task_takes_the_options_too(db, settings):
    if not tasks.TAKES_OPTIONS:
        pytest.skip("This Django passes no options on.")
    settings.TASKS = TASKS
    results = [tasks.in_line.enqueue("a", tenant) for tenant in ("x", "y")]
    assert list(Job.objects.order_by("id").values_list("line", "turn_key")) == [
        ("a", "x"),
        ("a", "y"),
    ]
    assert drain() == len(results)


def test_run_twice_runs_an_ordered_job(ran):
    assert run_twice(everything, "a1").state == "done"
    assert ran == ["a1", "a1"]


@pytest.mark.postgres
def test_a_late_commit_waits_for_the_job_that_has_the_line_and_then_goes_first(transactional_db):
    late = []
    with open_transaction(lambda: late.append(ordered.enqueue("a1"))):
        second, third = ordered.enqueue("a2"), ordered.enqueue("a3")
        [running] = hand_out()
    assert hand_out() == []
    record(running)
    order = []
    while claims := hand_out():
        order += [claim.id for claim in claims if succeed(claim)]
    assert order == [second.id, late[0].id, third.id]


@pytest.mark.postgres
def test_two_workers_never_give_one_line_to_two_jobs(transactional_db):
    with open_transaction(lambda: ordered.enqueue("a1")):
        second = ordered.enqueue("a2")
        advancing = open_transaction(lambda: lines.advance(["a"]))
        advancing.__enter__()
    rival = Elsewhere(lambda: lines.advance(["a"]))
    wait_for_lock_waiter()
    advancing.__exit__(None, None, None)
    assert rival.result() == []
    assert [claim.id for claim in take()] == [second.id]


@pytest.mark.postgres
def test_a_locked_first_job_is_not_passed_over(transactional_db):
    first, _ = ordered.enqueue("a1"), ordered.enqueue("a2")
    with open_transaction(lambda: list(Job.objects.filter(pk=first.id).select_for_update())):
        assert hand_out() == []
    assert [claim.id for claim in hand_out()] == [first.id]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ordered_by": "{acount}"}, "ordered_by '{acount}' names 'acount'"),
        ({"fair_by": 5}, "fair_by must be a format string or a function"),
        ({"fair_by": "{account}", "limit_by": "{account}", "rate": "1/s"}, "leave out fair_by"),
    ],
)
def test_a_wrong_option_is_refused_at_import(options, message):
    with pytest.raises(InvalidOption, match=message):
        job(**options)(lambda account: None)
