"""Handlers that report the context in which they run."""

from django.utils import timezone, translation

from django_leasejobs import GiveUp, batch, current_job, job, once
from tests.testapp.context import request_id, tenant
from tests.testapp.models import Effect


def context():
    return [tenant.get(), request_id.get(), current_job().scope]


@job(max_attempts=1)
def look(n=0):
    return context()


@job(max_attempts=1)
async def alook():
    return context()


@job(max_attempts=1)
def parent():
    look.enqueue()


@job(key="{invoice}", max_running=1, limit_by="{invoice}")
def bill(invoice, fail=False, **more):
    if fail:
        raise GiveUp(f"It failed with {more}.")
    return context()


@job(max_running=1)
def alone():
    pass


@job(max_running=1, limit_by=lambda: tenant.get().upper())
def limited_by_tenant():
    return context()


@job
def first_time():
    with once("welcome") as first:
        return first


@job
def fan_out(fail):
    with batch(f"{current_job().id}:page") as members:
        members.add(look.bind())
    if fail:
        raise GiveUp("It failed.")


@job(max_attempts=1)
def write(fail=False):
    Effect.objects.create(label="written")
    if fail:
        raise ValueError("in the handler")


@job(max_attempts=1, atomic=True)
def write_atomically():
    Effect.objects.create(label="written")


@job
async def locale():
    return [translation.get_language(), str(timezone.get_current_timezone())]


@job
def log_context(child=False):
    from structlog.contextvars import get_contextvars

    if child:
        log_context.enqueue()
    return get_contextvars()
