"""Handlers that the benchmarks time."""

import time

from django_leasejobs import job


@job
def lateness(since):
    return time.time() - since


@job
def nap(seconds):
    time.sleep(seconds)


@job(max_running=1)
def single_file(n):
    pass


@job(rate="1/d")
def daily(n):
    pass


@job(fair_by="{tenant}")
def fair(tenant, seconds=0.0):
    """Return when the job ended, unless it is one that does nothing."""
    if seconds:
        time.sleep(seconds)
        return time.time()
    return None


@job
def unfair(tenant, seconds=0.0):
    pass


@job(ordered_by="{account}")
def ordered(account):
    pass
