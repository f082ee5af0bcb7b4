import asyncio
import logging
import os
import signal
import time

import django
import sentry_sdk
from django.contrib.auth.models import User
from django.db import connection

from django_leasejobs import Snooze, current_job, job, schedule

if django.VERSION < (6, 0):
    from django_tasks import task
else:
    from django.tasks import task

logger = logging.getLogger(__name__)


@job(max_attempts=2, backoff=0)
def charge(user, card, password):
    if user:
        sentry_sdk.set_user({"id": user})
        sentry_sdk.set_tag("plan", user)
        logger.warning("charging %s", user)
        receipt.enqueue(card)
    raise ValueError(f"declined for {password}")


@job
def receipt(card):
    User.objects.count()


@job(max_attempts=1)
def log_and_raise(card):
    try:
        raise KeyError("logged")
    except KeyError:
        logger.exception("it broke")
        raise


@job(max_attempts=1)
def huge():
    raise ValueError("x" * 200_000)


@job
def snooze():
    raise Snooze(3600)


@job
def lose_the_connection():
    with connection.cursor() as cursor:
        if current_job().attempt == 1:
            cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())")


@job(max_attempts=1, timeout=0.3)
async def overrun():
    await asyncio.sleep(600)


@job(max_attempts=1, timeout=0.3)
def hang():
    time.sleep(600)


@job(max_attempts=1)
def crash():
    os.kill(os.getpid(), signal.SIGKILL)


@task
def a_task():
    raise LookupError("in a task")


@task
def crash_once():
    if current_job().attempt == 1:
        os.kill(os.getpid(), signal.SIGKILL)


@job(timeout=600)
def report():
    pass


@job(max_attempts=2, backoff=0)
def broken_report():
    raise OSError("no disk")


schedule("shop.nightly", report, cron="30 2 29 2 *", timezone="Europe/Oslo")
schedule("År:slutt", report, cron="0 0 LW 2 *")
schedule("shop.unwatched", report, cron="0 0 29 2 *")
schedule("shop.broken", broken_report, every=36_500 * 86400)
schedule("shop.stuck", hang, cron="0 0 29 2 *")
