"""States that would take minutes to reach, written straight into the tables."""

import secrets
from datetime import timedelta
from io import StringIO

from django.core.management import CommandError, call_command

from django_leasejobs.core import registry
from django_leasejobs.db import clock
from django_leasejobs.models import DeadLetter, Job, Schedule, Worker
from tests.testapp.jobs import basics

TOKEN = "s3cret"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
HOUR = 3600


def ago(seconds):
    return clock() - timedelta(seconds=seconds)


def change(job, **columns):
    Job.objects.filter(pk=job.pk).update(**columns)
    return job


def waited(job, seconds=HOUR, **columns):
    return change(job, **dict.fromkeys(("run_at", "due_at"), ago(seconds)) | columns)


def leased(job, seconds_left=HOUR, **columns):
    lease = {"leased_by": "web:1:a", "leased_until": ago(-seconds_left), "started_at": clock()}
    return change(job, state="leased", token=1, attempts=1, **lease | columns)


def dead(job, seconds_ago=0, cause="c0ffee", error="ValueError: no"):
    job = Job.objects.get(pk=change(job, state="dead", finished_at=ago(seconds_ago)).pk)
    DeadLetter.objects.create(
        job=job,
        token=1,
        name=job.name,
        queue=job.queue,
        cause=cause,
        error=error,
        died_at=job.finished_at,
    )
    return job


def worker_row(queues=None, handlers=None, *, dead_for=None, started=2 * HOUR, **columns):
    values = {
        "name": f"web:1:{secrets.token_hex(3)}",
        "host": "web",
        "pid": 1,
        "version": "1",
        "queues": queues,
        "handlers": registry.names() if handlers is None else handlers,
        "threads": 8,
        "grace": 25,
        "started_at": ago(started),
        "heartbeat_at": ago(dead_for or 0),
        "expires_at": ago(-HOUR if dead_for is None else dead_for),
    }
    return Worker.objects.create(**values | columns)


def schedule_row(name="nightly", handler=basics.noop, **columns):
    Schedule.objects.create(name=name, handler=handler.name, cron="0 3 1 1 *")
    if columns:
        Schedule.objects.filter(name=name).update(**columns)
    return Schedule.objects.get(name=name)


def problems(client, query=""):
    """What health/ says, as (check, code) pairs, once its status code is seen to agree."""
    response = client.get(f"/leasejobs/health/{query}", headers=BEARER)
    found = [(problem["check"], problem["code"]) for problem in response.json()["problems"]]
    assert response.status_code == (503 if found else 200)
    return found


def leasejobs(*arguments):
    """The exit status, and all that the command wrote."""
    out = StringIO()
    try:
        call_command("leasejobs", *map(str, arguments), stdout=out, stderr=out)
    except CommandError as error:
        return error.returncode, f"{out.getvalue()}{error}"
    return 0, out.getvalue()
