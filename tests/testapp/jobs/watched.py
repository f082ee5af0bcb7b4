"""Handlers for the tests of monitoring."""

import logging

from django_leasejobs import current_job, job
from tests.support.events import emit, gate


@job(max_running=1, limit_by="{account}")
def one_at_a_time(account=1):
    emit("started", id=current_job().id)
    gate("finish")


@job(max_running=5)
def limited(n=0):
    pass


@job(rate="1/h")
def hourly():
    pass


@job
def half_done():
    current_job().progress(500, 1000)
    gate("finish")


@job(aliases=["watched.former_name"], max_attempts=1)
def renamed(account, period="2027-01"):
    pass


@job(max_attempts=2, backoff=0)
def chatty(password, fail=False):
    logging.getLogger("shop").warning("from the handler")
    if fail:
        raise ValueError("no such account")
    return "sent"
