"""The health checks: is work getting done? Their cost does not grow with the tables."""

from collections.abc import Collection, Iterator, Mapping

from django.utils.translation import gettext as _

from django_leasejobs import conf
from django_leasejobs.db import clock
from django_leasejobs.store import reports
from django_leasejobs.values.durations import describe, exactly

from .due import count_due
from .health_report import Health, Problem
from .lines import held_lines
from .queue_ages import QueueAges, read_ages
from .schedule_lateness import lateness
from .snapshot_types import ScheduleStatus

MAX_LETTERS = 200_000


def limit_for(limits: Mapping[str, float | None], queue: str) -> float | None:
    return limits.get(queue, limits[conf.OTHER_QUEUES])


def health() -> Health:
    """Run the checks on the caller's connection. A database error is raised, not reported."""
    now = clock()
    return run_checks(read_ages(now.timestamp()), lateness(now))


def run_checks(ages: QueueAges, schedules: Collection[ScheduleStatus]) -> Health:
    problems = (*_too_old(ages), *_overdue(schedules), *_too_deep(ages), *_dying())
    return Health(problems, held_lines(), ages.paused_queues)


def _too_old(ages: QueueAges) -> Iterator[Problem]:
    for wait in sorted(ages.waits.values(), key=lambda wait: -wait.age):
        queue = wait.job.queue
        limit = limit_for(conf.config().max_age, queue)
        if limit is None or wait.age <= limit:
            continue
        cause, job_id, age = ages.cause(queue), wait.job.id, round(wait.age, 3)
        text = _("Job #%(id)s in “%(queue)s” has waited %(age)s, and the limit is %(limit)s.")
        text %= {"id": job_id, "queue": queue, "age": describe(wait.age), "limit": exactly(limit)}
        text += f" {cause}"
        yield Problem("age", cause.code, text, queue, job_id=job_id, value=age, limit=limit)


def _overdue(schedules: Collection[ScheduleStatus]) -> Iterator[Problem]:
    for schedule in schedules:
        if not schedule.overdue:
            continue
        job_id, late = schedule.dead_job_id, round(schedule.lateness, 3)
        name, limit = schedule.name, schedule.late_after
        if job_id is None and schedule.error:
            code = "broken"
            text = _("The schedule “%(name)s” was due %(late)s ago, and cannot fire: %(error)s")
        elif job_id is None:
            code = "not_fired"
            text = _("The schedule “%(name)s” was due %(late)s ago, and no worker has fired it.")
        else:
            code = "job_dead"
            text = _(
                "The schedule “%(name)s” has failed for %(late)s, and its job #%(id)s is dead."
            )
        text %= {"name": name, "late": describe(late), "id": job_id, "error": schedule.error}
        yield Problem(
            "schedules",
            code,
            text,
            schedule.queue,
            schedule=name,
            job_id=job_id,
            value=late,
            limit=limit,
        )


def _too_deep(ages: QueueAges) -> Iterator[Problem]:
    limits = {queue: limit_for(conf.config().max_depth, queue) for queue in sorted(ages.waits)}
    caps = {queue: int(limit) + 1 for queue, limit in limits.items() if limit is not None}
    for queue, cap in caps.items():
        if (depth := reports.ready_jobs(queue, cap)) < cap:
            due = count_due(queue, ages.limits, cap)
            depth += due.to_ready + due.with_room + ages.next_in_lines[queue]
            depth += ages.wake_ups.by_queue[queue]
        if depth >= cap:
            text = _("More than %(limit)s jobs are due in “%(queue)s”.")
            text %= {"limit": f"{cap - 1:,}", "queue": queue}
            yield Problem("depth", "too_deep", text, queue, limit=limits[queue])


def _dying() -> Iterator[Problem]:
    limits = conf.config().max_dead_per_hour
    if not (set_limits := [int(limit) for limit in limits.values() if limit is not None]):
        return
    for queue, deaths in sorted(reports.deaths_last_hour(MAX_LETTERS + max(set_limits)).items()):
        if (limit := limit_for(limits, queue)) is not None and deaths > limit:
            text = _("Dead letters in “%(queue)s” in the last hour: %(n)s. The limit is %(limit)s.")
            text %= {"n": f"{deaths:,}", "queue": queue, "limit": f"{limit:,}"}
            yield Problem("dead_letters", "too_many_dead", text, queue, value=deaths, limit=limit)
