"""Handlers for the chaos run and the state machine. Each leaves one effect, under its label."""

import time

from django_leasejobs import current_job, job, once
from tests.testapp.jobs.options import mourn
from tests.testapp.models import Effect

MAX_RUNNING = 3


def soon(failures):
    return 0.2


def leave_effect(label, seconds):
    Effect.objects.create(label=label, job_id=current_job().id)
    time.sleep(seconds)


@job(atomic=True, backoff=soon)
def credit(label, seconds=0.0):
    leave_effect(label, seconds)


@job(atomic=True, backoff=soon, max_running=MAX_RUNNING)
def limited_credit(label, seconds=0.0):
    leave_effect(label, seconds)


@job(backoff=soon)
def credit_once(label, seconds=0.0):
    with once(label) as first:
        if first:
            leave_effect(label, 0)
    time.sleep(seconds)


@job(atomic=True, backoff=soon, max_attempts=2, on_dead=mourn)
def poison(label):
    leave_effect(label, 0)
    raise ValueError(label)


@job(backoff=soon)
def unwelcome():
    """The chaos run has a constraint that refuses its success."""


@job(atomic=True, backoff=soon, ordered_by="{account}")
def ordered_credit(label, account, seconds=0.0):
    leave_effect(label, seconds)


@job(atomic=True, backoff=soon, fair_by="{account}")
def fair_credit(label, account, seconds=0.0):
    leave_effect(label, seconds)
