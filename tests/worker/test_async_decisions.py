"""What the coordinator decides about async jobs, without a worker."""

import math
from types import SimpleNamespace

import pytest

from django_leasejobs.worker.pool.alarms import Alarms
from django_leasejobs.worker.pool.blocked_loop import BlockedLoop
from django_leasejobs.worker.pool.halves import split


@pytest.mark.parametrize(
    ("losses", "slots", "sizes"),
    [
        ([2] * 1000, 1000, [500, 500]),
        ([2] * 9, 1000, [5, 4]),
        ([4] * 500, 1000, [125] * 4),  # Several groups that were lost come back together.
        ([2] * 4 + [3] * 2, 1000, [2, 2, 1, 1]),
        ([30] * 3, 1000, [1, 1, 1]),
    ],
)
def test_jobs_that_were_lost_together_run_in_smaller_groups(losses, slots, sizes):
    claims = [SimpleNamespace(losses=count) for count in losses]
    assert [len(group) for group in split(claims, slots)] == sizes


def test_a_blocked_runner_is_ended_only_for_others_and_gives_its_sync_jobs_the_grace():
    blocker, other = (1, 1), (2, 1)
    assert BlockedLoop(0, blocker, frozenset([blocker])).end_at(5, grace=25) == math.inf
    shared = BlockedLoop(0, blocker, frozenset([blocker, other]))
    assert (shared.end_at(2, grace=25), shared.end_at(3, grace=25)) == (10, 35)


def test_a_turn_looks_only_at_the_jobs_that_are_due():
    running = {
        (n, 1): SimpleNamespace(claim=SimpleNamespace(lease=(n, 1)), alarm_at=math.inf)
        for n in range(1000)
    }
    alarms = Alarms(running)
    for (number, _), job in running.items():
        alarms.set(job, 100.0 + number)
    assert [*alarms.take_due(99)] == []
    del running[0, 1]
    assert [job.claim.lease for job in alarms.take_due(102)] == [(1, 1), (2, 1)]
    assert alarms.next_at() == 103
