"""Handlers that keep order or take turns, and a middleware that gives jobs a scope."""

import time
from contextlib import contextmanager
from contextvars import ContextVar

from django_leasejobs import GiveUp, Snooze, current_job, job
from tests.support.events import emit, gate, is_open
from tests.testapp.jobs.faults import announce

# The label of each attempt that ran in this process.
ran = []
tenant = ContextVar("tenant", default=None)


class Tenants:
    def capture(self):
        return tenant.get()

    def scope(self, captured):
        return captured


@contextmanager
def as_tenant(name):
    token = tenant.set(name)
    try:
        yield
    finally:
        tenant.reset(token)


def act(label, how=None):
    ran.append(label)
    if current_job().attempt == 1:
        if how == "fail":
            raise ValueError(label)
        if how == "snooze":
            raise Snooze(3600)
        if how == "die":
            raise GiveUp(label)


@job(ordered_by=lambda label: label[0] if label[0] != "-" else None, backoff=3600)
def ordered(label, how=None):
    act(label, how)


@job(ordered_by="{label[0]}")
def also_ordered(label):
    act(label)


@job(fair_by="{label[0]}", backoff=3600)
def fair(label, how=None):
    act(label, how)


@job(fair_by="{label[0]}")
def also_fair(label):
    act(label)


@job(fair_by="{label[0]}", max_running=3)
def fair_limited(label):
    act(label)


@job(fair_by="{label[0]}", ordered_by="{label}", rate="3/h")
def everything(label):
    act(label)


@job(max_running=3)
def limited(label):
    act(label)


@job
def plain(label):
    act(label)


@job(ordered_by="{account}", fair_by="{account}", backoff=0)
def entry(account, number, wait=False):
    announce(account=account, number=number)
    if wait:
        gate("finish")
    if number % 7 == 3 and current_job().attempt == 1:
        raise ValueError("It fails once.")
    emit("ended", account=account, number=number)


@job(ordered_by="{account}")
def heedful(account):
    announce()
    while not (is_open("finish") or current_job().cancelled):
        emit("running", attempt=current_job().attempt)
        time.sleep(0.05)
