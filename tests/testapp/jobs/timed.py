"""Handlers that note the stored time at which they ran."""

from datetime import timedelta

from django.utils import timezone

from django_leasejobs import Snooze, current_job, job, once
from django_leasejobs.db import clock

DAY = timedelta(days=1)


@job
def drip(*days):
    if days:
        drip.using(delay=days[0] * DAY).enqueue(*days[1:])
    return clock()


@job
def drip_by_python(*days):
    if days:
        drip_by_python.using(run_at=timezone.now() + days[0] * DAY).enqueue(*days[1:])
    return timezone.now()


@job(max_attempts=3, backoff=lambda failures: 3600 * failures)
def fail_twice():
    if current_job().attempt < 3:
        raise ConnectionError
    return clock()


@job
def snooze_for_days(days):
    if current_job().attempt <= days:
        raise Snooze(DAY)
    return clock()


@job(rate="2/h")
def rated():
    return clock()


@job(key="only", key_until=DAY)
def keyed():
    pass


@job(key="only", debounce=600, debounce_max=3600, backoff=lambda failures: 86400)
def debounced(text, fail=False):
    if fail and current_job().attempt == 1:
        raise ConnectionError
    return text, clock()


@job
def guarded():
    with once("daily", keep=DAY) as first:
        return first
