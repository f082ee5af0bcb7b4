"""Waiting jobs whose wait is over, and that no worker has woken. Only these have an age."""

from collections import Counter
from typing import NamedTuple

from django.utils.translation import gettext as _

from django_leasejobs.store import wait_reports
from django_leasejobs.store.reports import Head

from .health_report import Reason

MAX_READ = 1000


class WakeUps(NamedTuple):
    # The job in each queue that has been due for longest.
    oldest: list[Head]
    by_queue: Counter[str]
    # False if there may be more.
    exact: bool


def read_wake_ups() -> WakeUps:
    rows = wait_reports.due_wake_ups(MAX_READ)
    jobs = {row.id: row for row in sorted(rows, key=lambda row: -row.due_at)}
    oldest = {job.queue: job for job in sorted(jobs.values(), key=lambda job: -job.due_at)}
    by_queue = Counter(job.queue for job in jobs.values())
    return WakeUps(list(oldest.values()), by_queue, len(rows) < MAX_READ)


def not_woken(no_worker: Reason | None) -> Reason:
    text = _("Its wait is over, and no worker has woken it.")
    return Reason("wake_up", f"{text} {no_worker or ''}".strip())
