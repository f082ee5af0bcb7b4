"""Trial replay: a few dead letters first, and the rest only if those succeed."""

import pytest

from django_leasejobs import actions, deadletters
from django_leasejobs.deadletters import trials
from django_leasejobs.deadletters.actions import trial_replay
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import DeadLetter, Job, Trial
from django_leasejobs.models.batches import TrialLetter
from django_leasejobs.store.batches import anything_due
from django_leasejobs.testing import drain
from tests.batches.helpers import (
    callbacks,
    make,
    prune_everything,
    reread,
    rows_or_steps,
    settle_fully,
)
from tests.store.helpers import DEAD, RETRY, record, succeed, take
from tests.testapp.jobs import basics, fanout

pytestmark = pytest.mark.django_db


def dead(count):
    fanout.member.enqueue_many({"n": n, "fails": True} for n in range(count))
    drain(follow_retries=True)
    return DeadLetter.objects.open()


def mend():
    Job.objects.update(kwargs={})


def test_the_rest_are_released_only_when_the_whole_sample_is_done():
    letters = dead(8)
    trial = trial_replay(letters, sample=2)
    first, second = take()
    assert (trial.state, trial.total, trial.name) == ("trying", 8, fanout.member.name)
    assert (trial.cause, trial.sample_job_ids) == (letters[0].cause, [first.id, second.id])
    succeed(first)
    record(second, RETRY)
    settle_fully()
    assert (reread(trial).state, letters.count()) == ("trying", 6)
    succeed(*take())
    settle_fully()
    trial = reread(trial)
    assert (trial.state, trial.released, letters.count()) == ("passed", 6, 0)
    assert (Job.objects.filter(state="ready").count(), TrialLetter.objects.count()) == (6, 0)


def test_a_sample_that_dies_again_fails_the_trial_and_releases_nothing():
    letters = dead(8)
    trial = trial_replay(letters)
    drain(follow_retries=True)
    trial = reread(trial)
    assert (trial.state, trial.released, len(trial.sample_job_ids)) == ("failed", 0, 5)
    assert trial.failed_job_id in trial.sample_job_ids
    assert trial.error.startswith("It died again: ")
    assert "told to" in trial.error
    assert (letters.count(), Job.objects.filter(attempts=1).count()) == (8, 3)
    assert trial.closed_at


def test_a_death_counts_even_if_the_job_was_replayed_before_a_worker_looked():
    trial = trial_replay(dead(3), sample=1)
    [sample] = take()
    record(sample, DEAD)
    actions.replay(DeadLetter.objects.open().filter(job=sample.id))
    succeed(*take())
    settle_fully()
    assert (reread(trial).state, DeadLetter.objects.open().count()) == ("failed", 2)


@pytest.mark.parametrize(("pruned", "error"), [(False, "cancelled"), (True, "pruned")])
def test_a_cancelled_sample_fails_the_trial(pruned, error):
    trial = trial_replay(dead(3), sample=1)
    actions.cancel(Job.objects.filter(pk__in=trial.sample_job_ids))
    if pruned:
        prune_everything()
    settle_fully()
    assert (reread(trial).state, DeadLetter.objects.open().count()) == ("failed", 2)
    assert error in reread(trial).error


def test_a_success_that_was_seen_outlasts_pruning():
    trial = trial_replay(dead(3), sample=2)
    first, second = take()
    succeed(first)
    settle_fully()
    prune_everything()
    succeed(second)
    settle_fully()
    assert reread(trial).state == "passed"


def test_the_release_goes_in_bounded_steps(monkeypatch):
    monkeypatch.setattr(trials, "_ROWS", 3)
    trial = trial_replay(dead(8), sample=1)
    succeed(*take())
    seen = []
    while deadletters.advance_trials():
        seen.append((reread(trial).state, reread(trial).released))
    assert seen == [("releasing", 0), ("releasing", 3), ("releasing", 6), ("passed", 7)]


def test_the_probe_does_not_read_the_letters_that_a_trial_holds():
    trial = trial_replay(dead(1))
    TrialLetter.objects.bulk_create(TrialLetter(trial=trial, letter_id=-n) for n in range(5000))
    assert not anything_due()
    assert rows_or_steps(anything_due) < 300


def test_only_letters_that_were_chosen_and_are_still_open_are_released():
    letters = dead(6)
    _, discarded, replayed, chosen, *unchosen = letters.order_by("pk")
    trial = trial_replay(letters.order_by("pk")[:4], sample=1)
    succeed(*take())
    actions.discard(discarded)
    actions.replay(replayed)
    settle_fully()
    assert (reread(trial).released, list(letters.order_by("pk"))) == (1, unchosen)
    assert (reread(discarded.job).state, reread(chosen.job).state) == ("dead", "ready")


def test_the_sample_covers_every_cause():
    basics.give_up.enqueue_many([{}] * 3)
    basics.divide.enqueue_many([{"a": 1}] * 3)
    trial = trial_replay(dead(3), sample=2)
    names = Job.objects.filter(pk__in=trial.sample_job_ids).values_list("name", flat=True)
    assert (len(names), len(set(names)), trial.name, trial.cause) == (3, 3, "", "")


def test_asking_twice_starts_one_trial():
    letters = dead(8)
    assert trial_replay(letters)
    assert trial_replay(letters) is None
    assert (Trial.objects.count(), letters.count()) == (1, 3)


def test_a_new_trial_can_follow_a_failed_one_at_once():
    letters = dead(4)
    failed = trial_replay(letters, sample=1)
    actions.cancel(Job.objects.all())
    deadletters.advance_trials()
    assert (reread(failed).state, reread(failed).closed_at) == ("failed", None)
    mend()
    trial = trial_replay(letters, sample=1)
    drain()
    assert (reread(trial).state, reread(trial).released, letters.count()) == ("passed", 2, 0)


def test_a_trial_of_fewer_letters_than_its_sample_passes():
    trial = trial_replay(dead(1).get())
    mend()
    drain()
    assert (reread(trial).state, reread(trial).released) == ("passed", 0)


def test_a_trial_completes_the_batch_of_its_letters():
    make(bad=7)
    drain(follow_retries=True)
    mend()
    trial_replay(DeadLetter.objects.open())
    drain()
    assert callbacks() == (1, 1)


def test_a_new_trial_clears_away_those_older_than_keep():
    letters = dead(2)
    mend()
    trial_replay(letters[:1])
    drain()
    Trial.objects.update(closed_at="2001-01-01T00:00Z")
    assert [trial_replay(letters)] == list(Trial.objects.all())


@pytest.mark.parametrize("sample", [0, -1, 1001, 2.5, "five", None, True])
def test_a_bad_sample_is_refused(sample):
    letters = dead(1)
    with pytest.raises(InvalidOption, match="sample"):
        trial_replay(letters, sample=sample)
    assert letters.count() == 1
