"""How many jobs a worker claims beyond its free threads. The clock is an argument here."""

import pytest

from django_leasejobs.worker.pool.prefetch import Prefetch, claim_size, prefetch_size


@pytest.mark.parametrize(
    ("finished", "seconds_each", "size"),
    [(0, 0, 0), (1, 0.00001, 1), (500, 1, 0), (500, 0.0099, 80), (10**6, 0.00001, 1000)],
    ids=["nothing known", "one quick job", "slow jobs", "a tenth of a second", "the cap"],
)
def test_prefetch_follows_what_was_measured(finished, seconds_each, size):
    assert prefetch_size(8, finished, finished * seconds_each) == size


@pytest.mark.parametrize(
    ("threads", "prefetch", "load", "size"),
    [
        (8, 0, 7, 1),
        (8, 0, 9, 0),
        (8, 300, 209, 0),
        (8, 300, 208, 100),
        (8, 1000, 0, 500),
        (900, 0, 0, 900),
    ],
)
def test_a_claim_fills_the_threads_and_is_worth_its_round_trip(threads, prefetch, load, size):
    assert claim_size(threads, prefetch, load) == size


@pytest.fixture
def after_quick_jobs():
    prefetch = Prefetch(8)
    prefetch.size(now=100)
    for _ in range(400):
        prefetch.observe(0.00001)
    return prefetch


def test_measurements_fade_within_a_second(after_quick_jobs):
    assert [after_quick_jobs.size(now) for now in (100, 100.5, 101.5)] == [400, 200, 0]


def test_one_slow_job_ends_prefetching(after_quick_jobs):
    after_quick_jobs.observe(600)
    assert after_quick_jobs.size(now=100) == 0


def test_a_pause_holds_for_a_second_and_keeps_the_measurements(after_quick_jobs):
    after_quick_jobs.pause(now=99.25)
    assert [after_quick_jobs.size(now) for now in (100, 100.25)] == [0, 300]
