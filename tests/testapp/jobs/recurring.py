"""Handlers for schedules."""

from django.db import connection

from django_leasejobs import current_job, job
from tests.support.events import emit


@job
def tick(label=""):
    emit("tick", label=label, occurrence=current_job().occurrence.isoformat())


@job(aliases=["recurring.former"])
def report(account, since=None):
    return [account, since, current_job().occurrence]


def _tenant(account):
    if account == "unreadable":
        with connection.cursor() as cursor:
            cursor.execute("SELECT tenant FROM no_such_table")
    return account


@job(max_running=1, limit_by=_tenant)
def limited(account):
    pass
