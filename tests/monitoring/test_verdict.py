"""What counts as a failure, and what must not."""

import pytest

from django_leasejobs import actions, monitoring
from django_leasejobs.core import registry
from django_leasejobs.models import DeadLetter, Job, Queue, Worker
from tests.monitoring.helpers import (
    HOUR,
    ago,
    change,
    dead,
    leased,
    problems,
    schedule_row,
    waited,
    worker_row,
)
from tests.testapp.jobs import basics, watched

pytestmark = pytest.mark.django_db


def paused_queue():
    waited(basics.noop.enqueue())
    waited(watched.limited.enqueue())
    leased(basics.noop.enqueue(), -HOUR)
    actions.pause("default")


def just_resumed_queue():
    paused_queue()
    actions.resume("default")


def held_by_its_limit(**columns):
    leased(watched.one_at_a_time.enqueue())
    waited(watched.one_at_a_time.enqueue(), **columns)


def blocked_with_a_worker():
    worker_row()
    held_by_its_limit()


def blocked_between_two_workers():
    worker_row(dead_for=10)
    held_by_its_limit()


def blocked_and_declined_before_a_deploy():
    worker_row(started=60)
    held_by_its_limit(declined="one_at_a_time(x)", started_at=ago(HOUR))


def just_replayed():
    dead(waited(basics.noop.enqueue()), HOUR)
    actions.replay(DeadLetter.objects.all())


HARMLESS = {
    "a new install": lambda: None,
    "an idle worker": worker_row,
    "a dead worker and nothing to do": lambda: worker_row(dead_for=HOUR),
    "a young job and no worker": lambda: waited(basics.noop.enqueue(), 290),
    "a future job": lambda: change(basics.noop.using(delay=HOUR).enqueue(), enqueued_at=ago(HOUR)),
    "a backdated job": lambda: basics.noop.using(run_at=ago(HOUR)).enqueue(),
    "a long job": lambda: leased(waited(basics.noop.enqueue()), started_at=ago(HOUR)),
    "a lease that has just expired": lambda: leased(waited(basics.noop.enqueue()), -5),
    "a done job": lambda: waited(basics.noop.enqueue(), state="done"),
    "a cancelled job": lambda: actions.cancel(waited(basics.noop.enqueue())),
    "a dead letter": lambda: dead(waited(basics.noop.enqueue())),
    "a future schedule": schedule_row,
    "a schedule within late_after": lambda: schedule_row(next_run_at=ago(290)),
    "a paused schedule": lambda: schedule_row(next_run_at=None, paused_at=ago(HOUR)),
    "a retired schedule": lambda: schedule_row(next_run_at=None, retired_at=ago(HOUR)),
} | {
    state.__name__.replace("_", " "): state
    for state in (
        paused_queue,
        just_resumed_queue,
        blocked_with_a_worker,
        blocked_between_two_workers,
        blocked_and_declined_before_a_deploy,
        just_replayed,
    )
}


@pytest.mark.parametrize("state", HARMLESS)
def test_harmless_state_stays_green(client, state):
    HARMLESS[state]()
    assert problems(client) == []
    assert monitoring.snapshot().health.ok


@pytest.mark.parametrize("columns", [{}, {"apart": True}, {"state": "scheduled"}], ids=str)
def test_age_is_the_oldest_due_jobs_whatever_its_priority(columns):
    worker_row()
    waited(basics.noop.using(priority=100).enqueue(), 400)
    oldest = waited(basics.noop.using(priority=-100).enqueue(), HOUR, **columns)
    [problem] = monitoring.health().problems
    assert (problem.code, problem.job_id, problem.limit) == ("backlog", oldest.pk, 300)
    assert HOUR <= problem.value < HOUR + 60


def test_age_counts_again_from_the_resume(client):
    just_resumed_queue()
    Queue.objects.update(resumed_at=ago(400))
    [problem] = monitoring.health().problems
    assert 400 <= problem.value < 460


@pytest.mark.parametrize("code", ["no_worker", "unknown_handler"])
def test_held_job_counts_from_when_the_last_worker_that_knew_it_went(code):
    held_by_its_limit()
    if code == "unknown_handler":
        worker_row(handlers=[])
    worker_row(dead_for=2000)
    worker_row(dead_for=400)
    worker_row(["mail"])
    [problem] = monitoring.health().problems
    assert problem.code == code
    assert 400 <= problem.value < 460


def test_unknown_blocked_job_is_found_among_many_older_limits():
    worker_row()
    watched.one_at_a_time.enqueue_many({"account": n} for n in range(500))
    Job.objects.update(state="leased", leased_until=ago(-HOUR))
    watched.one_at_a_time.enqueue_many({"account": n} for n in range(500))
    Job.objects.update(due_at=ago(2 * HOUR))
    job = waited(watched.limited.enqueue(), name="zoo.feed", limit_key="zoo.feed lions")
    assert [(p.code, p.job_id) for p in monitoring.health().problems] == [
        ("unknown_handler", job.pk)
    ]


def test_blocked_job_of_a_handler_that_is_imported_on_demand_is_not_unknown(client, monkeypatch):
    worker_row()
    waited(watched.limited.enqueue(), name="lazy.task", limit_key="lazy.task")
    assert problems(client) == [("age", "unknown_handler")]
    monkeypatch.setattr(registry, "find_in_sources", {"lazy.task": watched.limited}.get)
    assert problems(client) == [("age", "backlog")]
    Worker.objects.update(expires_at=ago(HOUR))
    assert problems(client) == [("age", "no_worker")]


def test_each_queue_has_its_own_max_age(configure):
    configure(MAX_AGE={"mail": 10, "reports": None, "*": 2 * HOUR})
    for queue in ("mail", "reports", "default"):
        waited(basics.noop.using(queue=queue).enqueue(), 3 * HOUR if queue == "reports" else HOUR)
    assert [problem.queue for problem in monitoring.health().problems] == ["mail"]


def test_depth_counts_due_jobs_in_queues_that_run(client, configure):
    configure(MAX_DEPTH=2)
    worker_row()
    basics.noop.enqueue_many([{}, {}])
    basics.noop.using(delay=HOUR).enqueue()
    held_by_its_limit()
    assert problems(client) == []
    with_room = watched.limited.enqueue()
    assert problems(client) == [("depth", "too_deep")]
    with_room.delete()
    change(basics.noop.enqueue(), state="scheduled")
    assert problems(client) == [("depth", "too_deep")]
    actions.pause("default")
    assert problems(client) == []


def test_dead_letter_rate_is_of_the_last_hour(client, configure):
    configure(MAX_DEAD_PER_HOUR={"default": 1})
    dead(basics.noop.enqueue(), HOUR + 60)
    dead(basics.noop.enqueue())
    for _ in range(3):
        dead(basics.noop.using(queue="mail").enqueue())
    assert problems(client) == []
    dead(basics.noop.enqueue(), HOUR - 60)
    assert problems(client) == [("dead_letters", "too_many_dead")]


def test_ages_hold_without_time_zone_support(client, settings):
    settings.USE_TZ, settings.TIME_ZONE = False, "Asia/Tokyo"
    job = basics.noop.enqueue()
    schedule_row(next_run_at=ago(200))
    assert problems(client) == []
    waited(job, 400)
    assert problems(client) == [("age", "no_worker")]
