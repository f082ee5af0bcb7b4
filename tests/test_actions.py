import pytest

from django_leasejobs import actions
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.store import finish, prune
from tests.store.helpers import DEAD, Elsewhere, kill, record, succeed, take
from tests.support.states import fresh
from tests.testapp.jobs.basics import divide, keyed, noop


def many_letters(count):
    noop.enqueue_many([{}] * count)
    finish.record([(taken, DEAD) for taken in take(count)])
    return DeadLetter.objects.open()


def test_replay_keeps_the_id_history_and_token_and_resets_failures_and_age(db):
    job = divide.enqueue(1)
    letter = kill(job)
    assert (actions.replay(letter), actions.replay(letter), actions.discard(letter)) == (1, 0, 0)
    job = fresh(job)
    assert (job.state, job.failures, job.token, job.history.count()) == ("ready", 0, 1, 1)
    assert job.due_at >= letter.died_at
    assert job.finished_at is None


def test_new_arguments_are_checked_and_the_old_ones_kept(db):
    job = divide.enqueue(1, b=0)
    letter = kill(job)
    for bad in ({"args": [1, 2]}, {"kwargs": {"c": 1}}, {"kwargs": {"b": {1}}}, {"args": "12"}):
        with pytest.raises(InvalidArguments):
            actions.replay(letter, **bad)
    assert fresh(job).state == "dead"
    assert actions.replay(letter, args=[], kwargs={"a": 4, "b": 2}) == 1
    letter.refresh_from_db()
    assert (fresh(job).args, fresh(job).kwargs) == ([], {"a": 4, "b": 2})
    assert (letter.old_args, letter.old_kwargs, letter.resolution) == ([1], {"b": 0}, "replayed")


@pytest.mark.parametrize(("new", "frees"), [([5], True), ([4, "2027-01"], False)])
def test_a_replay_that_makes_a_job_other_work_frees_its_key(db, new, frees):
    actions.replay(kill(keyed.enqueue(4)), args=new)
    assert keyed.enqueue(4).duplicate != frees


def test_two_operators_at_once_replay_each_letter_once(transactional_db):
    letters = many_letters(2500)
    operators = [Elsewhere(lambda: actions.replay(letters.all())) for _ in range(2)]
    assert sum(operator.result() for operator in operators) == 2500
    assert Job.objects.filter(state="ready").count() == 2500


def test_replay_can_take_the_first_few_and_spread_them_over_time(db):
    letters = many_letters(10)
    assert actions.replay(letters.order_by("id")[:2]) == 2
    assert actions.replay(letters, limit=4, spread=400) == 4
    assert letters.count() == 4
    times = list(Job.objects.exclude(state="dead").order_by("id").values_list("run_at", flat=True))
    assert [round((at - times[2]).total_seconds()) for at in times[2:]] == [0, 100, 200, 300]


def test_a_discarded_job_stays_dead_and_is_pruned(db):
    job = noop.enqueue()
    assert actions.discard([kill(job)]) == 1
    assert (fresh(job).state, DeadLetter.objects.open().count()) == ("dead", 0)
    assert prune.prune_jobs(0, 10) == 1
    assert not DeadLetter.objects.exists()


def test_cancel_ends_waiting_jobs_and_a_success_wins(db):
    done, stopped = noop.enqueue(), noop.enqueue()
    first, second = take()
    waiting = [noop.enqueue(), noop.using(delay=60).enqueue()]
    assert (actions.cancel(Job.objects.all()), actions.cancel(Job.objects.all())) == (4, 0)
    assert fresh(stopped).state == "leased"
    succeed(first)
    record(second, DEAD)
    assert [fresh(job).state for job in (done, stopped, *waiting)] == ["done"] + ["cancelled"] * 3
    assert not DeadLetter.objects.exists()


def test_run_now_makes_only_scheduled_jobs_due(db):
    noop.enqueue()
    noop.using(delay=3600).enqueue()
    assert actions.run_now(Job.objects) == 1
    assert len(take()) == 2


def test_pausing_twice_pauses_once(db):
    noop.enqueue()
    assert (actions.pause(" default"), actions.pause("default"), take()) == (1, 0, [])
    assert (actions.resume("default"), actions.resume("default"), len(take())) == (1, 0, 1)


def test_the_wrong_kind_of_thing_is_refused(db):
    job = noop.enqueue()
    for wrong in (job, Job.objects.all(), job.id):
        with pytest.raises(TypeError, match="Expected a DeadLetter"):
            actions.replay(wrong)
