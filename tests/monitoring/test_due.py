"""A job that lacks only a thread is age and is due. One that its limit holds is neither."""

import pytest
from django.db import connection

from django_leasejobs import actions
from django_leasejobs.models import Failure, Start
from django_leasejobs.monitoring import due, health, snapshot, take_snapshot, why
from django_leasejobs.monitoring.snapshot_types import Count
from tests.monitoring.helpers import (
    BEARER,
    HOUR,
    ago,
    change,
    leased,
    leasejobs,
    waited,
    worker_row,
)
from tests.store.helpers import sql
from tests.support.console import ROOT, operator, words
from tests.testapp.jobs import basics, watched

pytestmark = pytest.mark.django_db

STATES = pytest.mark.parametrize("state", ["blocked", "scheduled"])


def figures():
    """The queue's age to the nearest minute, and its due jobs."""
    [queue] = snapshot().queues
    assert health().ok == (queue.age is None or queue.age < 300)
    return None if queue.age is None else round(queue.age / 60), queue.due.value


def started(key, seconds_ago):
    times = {"started_at": ago(seconds_ago), "counts_until": ago(seconds_ago - HOUR)}
    Start.objects.create(limit_key=key, job_id=Start.objects.count(), token=1, **times)


def ran(job, start, end):
    return change(job, state="done", started_at=ago(start), finished_at=ago(end))


@STATES
@pytest.mark.parametrize("has_worker", [True, False])
def test_only_the_jobs_that_a_limit_has_room_for_are_due(state, has_worker):
    if has_worker:
        worker_row()
    jobs = [waited(watched.limited.enqueue(), state=state) for _ in range(8)]
    leased(jobs.pop())
    assert figures() == (60, 4)
    assert [p.code for p in health().problems] == ["backlog" if has_worker else "no_worker"]
    assert "limit" not in [reason.code for reason in why(jobs[0])]
    for _ in range(4):
        leased(jobs.pop())
    # With no worker at all, work has stopped, whatever holds the jobs.
    assert figures() == (None if has_worker or state == "scheduled" else 60, 0)
    assert "limit" in [reason.code for reason in why(jobs[0])]


@STATES
@pytest.mark.parametrize(("since_start", "expected"), [(60, (None, 0)), (HOUR + 600, (10, 1))])
def test_under_a_rate_age_counts_from_when_it_had_room(state, since_start, expected):
    worker_row()
    for _ in range(2):
        job = waited(watched.hourly.enqueue(), 3 * HOUR, state=state)
    started(job.limit_key, since_start)
    assert figures() == expected
    Start.objects.filter(counts_until__lt=ago(0)).delete()
    ran(watched.hourly.enqueue(), since_start, since_start)
    assert figures() == expected


@pytest.mark.parametrize("end", ["done", "failed"])
def test_the_moment_between_two_jobs_of_a_busy_limit_is_no_age(end):
    worker_row()
    waited(watched.one_at_a_time.enqueue())
    last = watched.one_at_a_time.using(delay=HOUR).enqueue()
    if end == "done":
        ran(last, 100, 1)
    else:
        times = {"started_at": ago(100), "failed_at": ago(1)}
        Failure.objects.create(job=last, token=1, attempt=1, counted=True, **times)
    assert figures() == (0, 1)


def test_jobs_that_end_without_filling_the_limit_do_not_hide_a_backlog():
    worker_row()
    waited(watched.limited.enqueue())
    for n in range(10):
        ran(watched.limited.enqueue(), 2 * n + 2, 2 * n + 1)
    assert figures() == (60, 1)


@STATES
def test_a_job_is_found_behind_pages_of_full_limits(state, monkeypatch):
    monkeypatch.setattr(due, "PAGE", 10)
    monkeypatch.setattr(take_snapshot, "MAX_COUNTED", 10 if state == "blocked" else 100)
    worker_row()
    for account in range(35):
        leased(watched.one_at_a_time.enqueue(account))
        waited(watched.one_at_a_time.enqueue(account), 2 * HOUR, state=state)
    assert figures() == (None, 0)
    job = waited(watched.one_at_a_time.enqueue("last"), state=state)
    assert figures() == (60, 1)
    assert health().problems[0].job_id == job.pk


def test_a_scaler_sees_due_jobs_while_no_worker_runs(client):
    basics.noop.using(delay=HOUR).enqueue()
    waited(basics.noop.enqueue(), state="scheduled")
    waited(watched.limited.enqueue(), state="scheduled")
    leased(basics.noop.enqueue(), -5)
    [queue] = snapshot().queues
    assert (queue.due, queue.unpromoted) == (Count(3), Count(2))
    assert (queue.ready, queue.blocked, queue.scheduled) == (Count(1),) * 3
    metrics = client.get("/leasejobs/metrics/", headers=BEARER).content.decode()
    assert 'leasejobs_queue_due_jobs{queue="default"} 3.0' in metrics
    assert 'leasejobs_queue_jobs{queue="default",state="ready"} 1.0' in metrics
    status = " ".join(leasejobs("status")[1].split())
    assert "min 1 1 1 0 0 0 0 0 FAILING, 1 expired lease, 3 due" in status
    assert "2 now due" in words(operator().get(f"{ROOT}queue/"))
    actions.pause("default")
    assert figures() == (None, 0)


def test_the_admin_blames_a_limit_only_when_it_is_full():
    client, _ = operator(), worker_row()
    waited(watched.one_at_a_time.enqueue())
    assert "held by a limit" not in words(client.get(f"{ROOT}queue/"))
    leased(watched.one_at_a_time.enqueue())
    assert "held by a limit" in words(client.get(f"{ROOT}queue/"))


def test_a_scheduled_job_past_its_time_has_a_place_in_line():
    worker_row()
    waited(basics.noop.enqueue(), 2 * HOUR)
    job = waited(basics.noop.enqueue(), state="scheduled")
    assert [reason.text for reason in why(job)] == ["1 job is ahead of it."]


@pytest.mark.postgres
@pytest.mark.parametrize("analyzed", [False, True])
def test_what_is_read_does_not_grow_with_held_or_finished_jobs(analyzed, monkeypatch):
    def rows_read(action):
        returned = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
                      WHERE relname LIKE 'leasejobs_job%'"""
        [(before,)] = sql(returned)
        action()
        return sql(returned)[0][0] - before

    connection.cursor().execute("TRUNCATE leasejobs_job")
    monkeypatch.setattr(take_snapshot, "MAX_COUNTED", 1000)
    monkeypatch.setattr(due, "MAX_KEYS", 1000)
    worker_row()
    holder = leased(watched.one_at_a_time.enqueue("full"))
    for state in ("blocked", "scheduled", "done"):
        sql(
            """INSERT INTO leasejobs_job (name, queue, state, limit_key, args, kwargs,
                   enqueued_at, run_at, due_at, finished_at)
               SELECT %s, 'default', %s, %s, '[]', '{}', at, at, at, at
               FROM generate_series(1, 20000), CAST(%s AS timestamptz) AS at""",
            [holder.name, state, holder.limit_key, ago(2 * HOUR)],
        )
    waited(watched.one_at_a_time.enqueue("open"))
    if analyzed:
        sql("ANALYZE leasejobs_job")
    assert figures() == (60, 1)
    assert rows_read(health) < 3000
    assert rows_read(snapshot) < 5000
