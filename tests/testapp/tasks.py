"""Tasks as a project writes them. Nothing imports this module for a worker."""

import functools
import logging
import os
import signal
from datetime import date

import django

from django_leasejobs import GiveUp, Snooze, current_job
from tests.support.events import agate, emit, gate
from tests.testapp.models import Effect

if django.VERSION < (6, 0):
    from django_tasks import signals, task
else:
    from django.tasks import signals, task

# Django 6.0 passes no keywords of its own on to a backend.
TAKES_OPTIONS = django.VERSION[:2] != (6, 0)


@task
def add(a, b=0):
    return a + b


@task
def remind(account: int, day: date):
    return [account, day]


@task
def echo(value):
    return value


@task
def repeat(value, times):
    return [value] * times


@task(priority=7, queue_name="mail")
def note(label):
    Effect.objects.create(label=label)


@task
async def anote(label):
    await Effect.objects.acreate(label=label)
    return (label, current_job().attempt)


@task
async def wait_on_the_loop(n):
    emit("waiting")
    await agate("finish")
    return n


@task
def say(line):
    logging.getLogger(__name__).warning(line)


@task
def fail(message="it broke"):
    raise ValueError(message)


@task(backend="patient", takes_context=True)
def flaky(context, failures):
    if context.attempt <= failures:
        raise ConnectionError(context.attempt)
    result = context.task_result
    return [result.id, result.status, len(result.errors), result.args]


@task(**({"max_attempts": 2, "timeout": None} if TAKES_OPTIONS else {}))
def fail_twice():
    raise ValueError


@task(backend="patient")
def give_up():
    raise GiveUp("no such account")


@task(takes_context=True)
def snooze_once(context):
    if context.attempt == 1:
        raise Snooze(0)


@task
def unstorable():
    return {1, 2}


def _with_client(func):
    @functools.wraps(func)
    def wrapper(*args, **kwargs):
        return func("client", *args, **kwargs)

    return wrapper


@task
@_with_client
def decorated(client, n):
    return [client, n]


def plain(n):
    return n


renamed = task(plain)


def not_a_task():
    Effect.objects.create(label="not a task")


@task(takes_context=True)
def gated(context):
    emit("started", attempt=context.attempt, workers=context.task_result.worker_ids)
    gate("finish")


@task
def crash():
    os.kill(os.getpid(), signal.SIGKILL)


def _tell(sender, task_result, signal, **kwargs):
    if "LEASEJOBS_TEST_EVENTS" in os.environ:
        emit("finished", status=task_result.status, id=task_result.id)


signals.task_finished.connect(_tell)


if TAKES_OPTIONS:

    @task(ordered_by="{account}", fair_by=lambda tenant: tenant)
    def in_line(account, tenant):
        pass
