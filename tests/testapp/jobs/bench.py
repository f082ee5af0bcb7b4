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
