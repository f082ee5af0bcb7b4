import asyncio
import os
import uuid

from django.contrib.auth.models import Group

from .marks import mark

WRITE = bool(os.environ.get("WRITE"))

if os.environ["PEER"] == "ox":
    from django.tasks import task as declare
elif os.environ["PEER"].endswith("celery"):
    from celery import Celery

    # This variable outranks any setting, and the caller's shell may have a real broker in it.
    on_redis = os.environ["PEER"] == "celery"
    os.environ["CELERY_BROKER_URL"] = os.environ["BROKER"] if on_redis else "leasejobs://"
    app = Celery()
    # Celery's worker acknowledges late, which is the promise that ours makes.
    app.conf.update(task_acks_late=True, task_ignore_result=True, CELERY_DB_REUSE_MAX=10**9)
    declare = app.task
else:
    from django_leasejobs import job as declare


@declare
def measured(sent):
    if WRITE:
        Group.objects.create(name=uuid.uuid4().hex)
    mark(sent)


if os.environ.get("STEPS"):
    from django_leasejobs.workflows import step

    @step
    def echo(number):
        return number

    @declare
    def workflow(sent):
        for number in range(int(os.environ["STEPS"])):
            echo(number)
        mark(sent)


@declare
async def awaiting(sent):
    await asyncio.sleep(1)
    mark(sent)
