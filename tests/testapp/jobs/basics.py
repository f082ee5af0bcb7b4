"""Plain handlers that tests of any subject can use."""

from django_leasejobs import GiveUp, Snooze, current_job, job
from tests.support.events import agate, emit, gate
from tests.testapp.models import Effect


@job
def noop(*args, **kwargs):
    pass


@job
def echo(value):
    return value


@job
def mark(n):
    emit("ran", n=n)


@job
def gated(n=0):
    emit("started", n=n, attempt=current_job().attempt)
    gate("finish")
    return current_job().attempt


@job
async def agated(n=0):
    emit("started", n=n, attempt=current_job().attempt)
    await agate("finish")
    await Effect.objects.acreate(label="async", job_id=current_job().id)
    return n


@job(max_attempts=3, backoff=0)
def flaky(failures):
    if current_job().attempt <= failures:
        raise ConnectionError(f"attempt {current_job().attempt}")
    return "at last"


@job(max_attempts=1)
def divide(a, b=0):
    return a / b


@job
def give_up(reason="no such account"):
    raise GiveUp(reason)


@job(max_attempts=1)
def snooze(times, seconds=0):
    if current_job().attempt <= times:
        raise Snooze(seconds)


@job(key="{account}:{period}")
def keyed(account, period="2027-01"):
    emit("ran", account=account)
