"""A schedule is judged by the latest of its jobs that has ended."""

from datetime import timedelta

import pytest

from django_leasejobs import actions, monitoring, schedules
from django_leasejobs.models import DeadLetter, Job, Schedule
from django_leasejobs.models.watched_jobs import WatchedJob
from django_leasejobs.schedules import watched_jobs
from django_leasejobs.testing import drain
from tests.monitoring.helpers import ago, change, dead, problems
from tests.testapp.jobs import basics

pytestmark = pytest.mark.django_db

MINUTE = timedelta(minutes=1)


@pytest.fixture
def every_minute():
    """Gives a function that fires the next occurrence and returns its job. It begins `back` ago."""

    def begin(back, handler=basics.noop):
        Schedule.objects.create(name="s", handler=handler, every=60, late_after=330)
        Schedule.objects.update(next_run_at=ago(0).replace(second=0, microsecond=0) - back * MINUTE)

        def fire():
            schedules.fire_due(Schedule.objects.get().next_run_at)
            return Job.objects.latest("id")

        return fire

    return begin


def done(job):
    change(job, state="done", finished_at=ago(0))


def blamed():
    found = [p.job_id for p in monitoring.health().problems if p.code == "job_dead"]
    assert Schedule.objects.failing().exists() or not found
    return found


def test_it_fails_though_later_jobs_are_still_being_retried(every_minute):
    fire = every_minute(50)
    jobs = [fire() for _ in range(51)]
    assert blamed() == []
    dead(jobs[0])
    assert blamed() == [jobs[0].pk]
    dead(jobs[1])
    latest = fire()
    assert blamed() == [jobs[1].pk]
    done(latest)
    assert blamed() == []


def test_it_fails_once_jobs_that_die_at_once_have_done_so_for_late_after(every_minute, client):
    fire = every_minute(10, basics.give_up)
    for _ in range(11):
        fire()
        drain(schedules=False, follow_retries=True)
    assert problems(client) == [("schedules", "job_dead")]
    [status] = monitoring.snapshot().overdue_schedules
    assert 600 <= status.lateness < 720
    assert status.dead_job_id == Job.objects.latest("id").pk
    assert WatchedJob.objects.count() == 3


def test_deaths_count_only_since_the_last_success(every_minute):
    fire = every_minute(10)
    for n in range(11):
        (done if n == 8 else dead)(fire())
    assert Schedule.objects.failing().exists()
    assert blamed() == []


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize("fires_again", [False, True])
def test_a_job_that_dies_after_a_later_one_succeeded_is_harmless(every_minute, pruned, fires_again):
    fire = every_minute(60)
    slow, quick = fire(), fire()
    done(quick)
    if pruned:
        quick.delete()
    if fires_again:
        fire()
    dead(slow)
    assert blamed() == []
    assert not Schedule.objects.failing().exists()


@pytest.mark.parametrize(
    "repair",
    [
        lambda: actions.replay(DeadLetter.objects.all()),
        lambda: actions.discard(DeadLetter.objects.latest("id")),
        lambda: actions.pause_schedule(Schedule.objects.all()),
        lambda: Schedule.objects.all().delete(),
    ],
    ids=["replay", "discard", "pause", "delete"],
)
def test_an_operator_clears_it(every_minute, repair):
    fire = every_minute(60)
    dead(fire())
    latest = dead(fire())
    fire()
    assert blamed() == [latest.pk]
    repair()
    assert blamed() == []


def test_a_backfilled_job_does_not_speak_for_the_present(every_minute):
    done(every_minute(0)())
    actions.backfill(Schedule.objects.get(), ago(3600), ago(3500))
    dead(Job.objects.latest("id"))
    assert blamed() == []


def test_few_jobs_are_watched_and_a_repair_is_seen_behind_a_long_backlog(every_minute, monkeypatch):
    monkeypatch.setattr(watched_jobs, "MAX_UNFINISHED", 3)
    fire = every_minute(60)
    jobs = [fire() for _ in range(10)]
    seen = []
    for n in range(40):
        (dead if n < 20 else done)(jobs[n])
        jobs.append(fire())
        seen.append(bool(blamed()))
        assert WatchedJob.objects.count() <= 6
    assert seen[:20] == [True] * 20
    assert seen[30:] == [False] * 10
