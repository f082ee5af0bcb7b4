"""Steps: their records, their attempts, and what a replay gets."""

import asyncio
import inspect
from datetime import date
from decimal import Decimal

import pytest
from django.db import OperationalError, connection, transaction
from django.test.utils import CaptureQueriesContext

from django_leasejobs import GiveUp, Retry, Snooze, actions, batch, current_job
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.models import Batch, DeadLetter, Job, Step
from django_leasejobs.testing import drain, run_twice
from django_leasejobs.workflows import (
    StepFailed,
    gather,
    journal,
    sleep,
    start_over,
    step,
    wait_for,
)
from tests.testapp.jobs import flows
from tests.testapp.jobs.flows import broken, do, note
from tests.testapp.models import Effect
from tests.workflows.helpers import DAY, error_of, history, run, settle, start


def test_outside_a_job_and_inside_a_step_it_is_a_plain_call():
    @step
    def outer():
        return note("inner")

    assert (note("plain"), asyncio.run(flows.anote("plain"))) == ("plain", "plain")
    assert list(inspect.signature(note).parameters) == ["what"]
    assert run(outer).steps.get().name == outer.name
    with pytest.raises(RuntimeError, match="only while a job runs"):
        sleep(1)


def test_the_first_run_and_the_replay_get_the_same_value_and_the_same_error():
    seen = []

    @step
    def price(items):
        items.append("changed")
        return (Decimal("1.50"), date(2027, 1, 31), {"sizes": (1, 2)})

    def handler():
        items = []
        value = price(items)
        try:
            note("fail")
        except StepFailed as error:
            seen.append((items, value, str(error), vars(error), error.__cause__))
        sleep(1)

    broken.add("fail")
    assert run(handler, advance=DAY).state == "done"
    first, replayed = seen
    assert first == replayed
    assert first[:2] == ([], [Decimal("1.50"), date(2027, 1, 31), {"sizes": [1, 2]}])
    assert first[3]["exception"] == "builtins.ValueError"


def test_each_step_has_its_own_attempts_backoff_and_idempotency_key():
    keys = []

    @step(max_attempts=3, backoff=lambda failures: failures * DAY)
    def flaky(name):
        keys.append(current_job().idempotency_key)
        if keys.count(keys[-1]) < 3:
            raise ConnectionError

    def handler():
        own = current_job().idempotency_key
        flaky("a")
        flaky("b")
        return own

    job = settle(start(handler, max_attempts=1), advance=5.9 * DAY)
    assert (job.state, len(keys)) == ("scheduled", 5)
    settle(job, advance=DAY)
    assert (job.state, job.failures, job.history.count()) == ("done", 0, 4)
    assert [step.attempts for step in job.steps.all()] == [3, 3]
    assert len({*keys, job.result}) == 3


def test_the_jobs_own_idempotency_key_outlasts_its_first_record():
    keys = []
    run(lambda: (keys.append(current_job().idempotency_key), sleep(1)), advance=DAY)
    assert len(keys) == 2
    assert keys[0] == keys[1]


@pytest.mark.parametrize(
    ("options", "error", "attempts"),
    [
        ({}, ValueError(), 4),
        ({"retry_on": ConnectionError}, ValueError(), 1),
        ({"give_up_on": ValueError}, ValueError(), 1),
        ({"max_attempts": 2, "retry_on": ConnectionError}, Retry(5), 2),
        ({}, GiveUp(), 1),
    ],
)
def test_a_step_follows_its_own_rules_and_otherwise_the_jobs(options, error, attempts):
    @step(**options)
    def fails():
        raise error

    job = settle(start(fails, max_attempts=4))
    assert (job.state, job.steps.get().attempts) == ("dead", attempts)


def test_an_uncaught_failure_is_a_letter_of_the_steps_error_and_replay_resumes_there(calls):
    broken.add("charge 1")
    job = settle(flows.fulfil.enqueue(1))
    letter = DeadLetter.objects.get()
    assert (letter.exception, letter.error) == (
        "builtins.ValueError",
        "ValueError: Cannot charge 1.",
    )
    assert letter.frame.startswith(f"step {flows.charge.name}, in ")
    assert "in charge" in letter.traceback
    broken.clear()
    actions.replay(letter)
    assert settle(job).state == "waiting"
    assert calls == ["reserve 1", *["charge 1"] * 4]


def test_a_replay_does_not_resume_a_step_that_was_compensated(calls):
    def handler():
        try:
            note("book")
        except StepFailed:
            note("apologise")
            raise

    broken.add("book")
    job = run(handler)
    broken.clear()
    actions.replay(DeadLetter.objects.open())
    assert error_of(settle(job)) == "ValueError: Cannot book."
    assert calls == ["book", "apologise"]
    actions.replay(DeadLetter.objects.open(), from_step="note")
    assert (settle(job).state, calls[2:]) == ("done", ["book"])


def test_going_back_to_a_step_that_a_job_lacks_replays_nothing():
    broken.add("charge 1")
    settle(flows.fulfil.enqueue(1))
    for wrong, problem in [("reserv", "Did you mean"), (" ", "name of a step"), (1, "name of")]:
        with pytest.raises(InvalidArguments, match=problem):
            actions.replay(DeadLetter.objects.all(), from_step=wrong)
    assert DeadLetter.objects.open().count() == 1


def test_an_atomic_steps_writes_commit_only_with_its_record():
    broken.add("reserve 1")
    job = settle(flows.fulfil.enqueue(1))
    assert (job.state, Effect.objects.count()) == ("dead", 0)
    broken.clear()
    assert run_twice(flows.tree, "once", 0).state == "waiting"
    assert Effect.objects.count() == 1


def test_a_hook_that_fails_after_an_atomic_step_does_not_repeat_it(caplog):
    @step(atomic=True)
    def write():
        Effect.objects.create(label="x")
        transaction.on_commit(lambda: 1 / 0)
        return 7

    assert (run(write).result, Effect.objects.count()) == (7, 1)
    assert "on_commit hook failed" in caplog.text


@pytest.mark.parametrize("error", [Snooze(60), SystemExit()])
def test_what_leaves_no_record_cannot_send_the_handler_another_way(calls, error):
    @step
    def once_interrupted():
        if do("try") and calls.count("try") == 1:
            raise error

    def handler():
        try:
            once_interrupted()
        except BaseException:
            note("compensate")

    assert (run(handler, advance=DAY).state, calls) == ("done", ["try", "try"])


def test_a_record_that_cannot_be_written_ends_the_attempt(calls, monkeypatch):
    def handler():
        try:
            note("first")
        except OperationalError:
            return "caught"

    def refuse(entry):
        monkeypatch.undo()
        raise OperationalError("disk I/O error")

    monkeypatch.setattr("django_leasejobs.store.steps.save", refuse)
    assert (run(handler).result, calls) == (None, ["first", "first"])


@pytest.mark.parametrize("wait", [lambda: sleep(1), lambda: wait_for("x"), lambda: gather([])])
def test_a_wait_inside_a_step_or_a_transaction_is_refused_even_if_caught(wait):
    @step
    def waits():
        wait()

    def in_step():
        try:
            waits()
        except Exception:
            return "swallowed"

    assert "Call it from the handler" in error_of(run(in_step))
    assert "inside a transaction" in error_of(run(transaction.atomic(wait)))
    assert "inside a transaction" in error_of(settle(start(lambda: note("x"), atomic=True)))
    assert not Step.objects.exists()


def test_what_cannot_be_stored_is_a_dead_letter_that_names_it():
    @step
    def gives_a_set():
        return {1}

    assert "argument 'what' is a set" in error_of(run(lambda: note({1})))
    assert "its result is a set" in error_of(run(gives_a_set))
    assert "sleep's duration must be" in error_of(run(lambda: sleep("soon")))


def test_bad_declarations_are_refused(calls):
    for given, problem in [
        ({"timeout": 1}, "no option 'timeout'"),
        ({"max_attempts": 0}, "whole number"),
        ({"undo": "refund"}, "undo must be a function"),
        ({"key": "{missing}"}, "not an argument"),
        ({"name": note.name}, "are both the step"),
    ]:
        with pytest.raises(InvalidOption, match=problem):
            step(**given)(lambda order: None)
    misfit = step(undo=lambda order: None)(lambda order: do("ran"))
    assert "an undo takes the step's result" in error_of(run(lambda: misfit(1)))
    assert calls == []


def test_a_step_with_a_key_runs_once_for_each_key_in_any_order(calls):
    @step(key="{parcel}")
    def pack(parcel):
        return do(parcel)

    order = ["a", "b", "a"]

    def handler():
        packed = {parcel: pack(parcel) for parcel in order}
        order[:] = ["b", "a"]
        sleep(1)
        return packed

    assert (run(handler, advance=DAY).result, calls) == ({"a": "a", "b": "b"}, ["a", "b"])


def test_a_replay_reads_the_records_once_however_many_there_are():
    def queries_of_replay(count):
        def handler():
            for n in range(count):
                note(n)
                gather([flows.ship.bind(n)])
            sleep(DAY)

        job = run(handler)
        actions.end_sleep(job)
        with CaptureQueriesContext(connection) as queries:
            assert settle(job).state == "done"
        return len(queries)

    assert queries_of_replay(6) == queries_of_replay(1)


def test_beyond_the_limit_a_job_is_dead_and_start_over_stays_within_it(calls, monkeypatch):
    monkeypatch.setattr(journal, "MAX_RECORDS", 4)
    assert "Call start_over()" in error_of(run(lambda: [note(n) for n in range(5)]))
    assert calls == [0, 1, 2, 3]
    keys = set()

    @step
    def bill():
        keys.add(current_job().idempotency_key)

    def subscription(month):
        bill()
        sleep(30 * DAY)
        return month if month == 4 else start_over(month + 1)

    job = settle(start(subscription, 1), advance=121 * DAY)
    assert (job.result, job.args, len(keys), len(history(job))) == (4, [4], 4, 3)
    assert "start_over: " in error_of(run(lambda: start_over("too many")))


def test_a_skipped_steps_batch_is_not_taken_for_the_next_one(calls):
    @step
    def fan_out(parcel):
        with batch() as members:
            members.add(flows.ship.bind(parcel))

    def handler():
        fan_out(1)
        sleep(1)
        fan_out(2)
        with batch() as members:
            members.add(flows.ship.bind(3))
        sleep(1)

    assert run(handler, advance=DAY).state == "done"
    assert (calls, Batch.objects.count()) == (["ship 1", "ship 2", "ship 3"], 3)


def test_drain_raises_a_steps_own_exception():
    broken.add("x")
    start(lambda: note("x"))
    with pytest.raises(ValueError, match="Cannot x"):
        drain()
    assert Job.objects.get().state == "dead"
