"""Which of a runner's threads go on while jobs are very quick. The clock is made up here."""

from types import SimpleNamespace

import pytest

from django_leasejobs.worker.runner import quick_jobs
from django_leasejobs.worker.runner.quick_jobs import PAUSE, QUICK, QuickJobs


def test_one_thread_goes_on_until_it_has_had_no_quick_job_for_a_while():
    jobs = QuickJobs(running=[])
    ends = [(1, 100), (2, 100.0001), (1, 100.0002), (3, 100.0003), (2, 100.01), (1, 100.0101)]
    assert [jobs.should_pause(*end) for end in ends] == [False, True, False, True, False, True]


@pytest.mark.parametrize("running", [[], ["a slow job"]], ids=["runs dry", "meets a slow job"])
def test_a_pause_lasts_as_long_as_the_other_thread_has_quick_jobs(monkeypatch, running):
    jobs, clock = QuickJobs(running), SimpleNamespace(now=100, sleeps=0)

    def sleep(seconds):
        clock.now, clock.sleeps = clock.now + seconds + QUICK, clock.sleeps + 1
        if clock.sleeps <= 3:
            jobs.should_pause(1, clock.now)

    monkeypatch.setattr(
        quick_jobs, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep)
    )
    jobs.should_pause(1, clock.now)
    jobs.pause(QUICK)
    assert clock.now == pytest.approx(100 + 4 * (PAUSE + QUICK))
