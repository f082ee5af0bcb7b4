"""What each kind of failure costs a job. These are pure decisions, so no worker runs."""

import pytest

from django_leasejobs.core.options import Options
from django_leasejobs.execution import blame
from django_leasejobs.store.claim import Claim
from django_leasejobs.store.outcomes import Dead, ErrorDetails, Released, Retrying

ERROR = ErrorDetails("lost", "builtins.OSError", "OSError: no")
THREE_TRIES = Options(max_attempts=3, backoff=100.0)
ONE_TRY = Options(max_attempts=1)


def claim(**fields):
    blank = dict.fromkeys(Claim._fields) | {"failures": 0, "losses": 0, "isolated": False}
    return Claim(**blank | fields)


@pytest.mark.parametrize(("failures", "least"), [(0, 100), (1, 200)])
def test_a_failure_counts_and_waits_for_its_backoff(failures, least):
    outcome = blame.failed(claim(failures=failures), THREE_TRIES, ERROR)
    assert (type(outcome), outcome.counted) == (Retrying, True)
    assert least <= outcome.delay <= least * 1.25


def test_the_last_failure_and_giving_up_are_dead():
    assert blame.failed(claim(failures=2), THREE_TRIES, ERROR) == Dead(error=ERROR)
    assert blame.failed(claim(), THREE_TRIES, ERROR, final=True) == Dead(error=ERROR)


@pytest.mark.parametrize(("losses", "isolated"), [(0, False), (1, True)])
def test_two_losses_among_other_jobs_are_free_and_the_second_isolates(losses, isolated):
    outcome = blame.lost(claim(losses=losses), ONE_TRY, ERROR, seen_alone=False)
    assert outcome == Retrying(error=ERROR, counted=False, losses=losses + 1, isolated=isolated)


def test_a_crash_of_a_job_that_ran_alone_counts_but_does_not_wait():
    outcome = blame.lost(claim(), THREE_TRIES, ERROR, seen_alone=True)
    assert outcome == Retrying(error=ERROR, counted=True, losses=1, isolated=False)
    assert isinstance(blame.lost(claim(), ONE_TRY, ERROR, seen_alone=True), Dead)


def test_a_task_survives_a_crash_even_alone():
    task = Options(max_attempts=1, crash_counts_at_once=False)
    assert not blame.lost(claim(), task, ERROR, seen_alone=True).counted


def test_a_suspect_is_charged_for_a_crash_and_waits():
    outcome = blame.lost(claim(losses=2, isolated=True), THREE_TRIES, ERROR, seen_alone=True)
    assert (outcome.counted, outcome.losses, outcome.isolated) == (True, 3, True)
    assert outcome.delay >= 100


def test_a_killed_timeout_counts_only_if_the_delay_was_the_jobs_own():
    own = blame.killed_for_timeout(claim(), THREE_TRIES, ERROR, own=True)
    unsure = blame.killed_for_timeout(claim(), ONE_TRY, ERROR, own=False)
    assert (own.counted, own.isolated) == (True, True)
    assert unsure == Retrying(error=ERROR, counted=False, isolated=True)


@pytest.mark.parametrize(("losses", "kind"), [(0, Retrying), (1, Retrying), (2, Dead)])
def test_a_broken_connection_is_free_twice(losses, kind):
    assert type(blame.disconnected(claim(losses=losses), ONE_TRY, ERROR)) is kind


def test_a_snooze_clears_losses_and_never_returns_to_the_head_of_the_queue():
    assert blame.snoozed(0) == Released(started=True, delay=0.001, clears_losses=True)
