"""A Celery project. It is not Celery's current app, so only CELERY_APP brings it into use."""

import os
import time

from celery import Celery, Task
from celery.contrib.django.task import DjangoTask
from celery.exceptions import Ignore, Reject, SoftTimeLimitExceeded
from django.db import connection
from django.utils.translation import get_language

from django_leasejobs import current_job
from tests.support.events import emit, gate

app = Celery("shop", broker="leasejobs://", set_as_current=False, fixups=[])
app.conf.update(result_backend="leasejobs://", accept_content=["json", "pickle"])
app.conf.task_routes = {"shop.routed": {"queue": "mail"}}

# What the tasks did, and the values that make `fragile` raise, for tests that run them in process.
calls = []
broken = set()


def task(func=None, **options):
    def declare(func):
        return app.task(name=f"shop.{func.__name__}", shared=False, **options)(func)

    return declare(func) if func else declare


@task
def add(x, y):
    return x + y


@task
def echo(value):
    calls.append(value)
    return value


@task
def total(numbers):
    calls.append(numbers)
    return sum(numbers)


@task
def fragile(value):
    if value in broken:
        raise ValueError(f"{value} is broken")
    return value


@task
def log_in(user, password):
    raise PermissionError(f"{password} is wrong")


@task
def routed():
    pass


@task(ignore_result=True)
def quiet(value):
    return value


@task(rate_limit="30/m")
def limited():
    pass


@task
def errback(task_id):
    calls.append(("errback", task_id))


@task
def inline_errback(request, error, traceback):
    calls.append(("errback", type(error).__name__))


@task(bind=True)
def request_of(self, *names):
    return [self.request.get(name) for name in names]


@task(bind=True, max_retries=2)
def retrying(self, value, succeed_at):
    calls.append((self.request.retries, value))
    if self.request.retries < succeed_at:
        raise self.retry(args=(value + 1, succeed_at), exc=OSError("busy"), countdown=70)
    return value


@task(autoretry_for=(KeyError,), retry_backoff=10, retry_jitter=False, max_retries=2)
def backing_off():
    raise KeyError("gone")


@task(bind=True)
def ignoring(self, state):
    if state:
        self.update_state(state=state, meta={"why": "skipped"})
    raise Ignore


@task(bind=True)
def rejecting(self, requeue):
    if not self.request.delivery_info["redelivered"]:
        raise Reject("not now", requeue=requeue)
    return "again"


@task(bind=True)
def replaced(self, signature):
    return self.replace(app.signature(signature))


@task(bind=True)
def adding(self, value):
    self.add_to_chord(echo.s(value * 10))
    return value


@task(bind=True)
def progressing(self):
    self.update_state(state="PROGRESS", meta={"done": 1})
    seen = app.AsyncResult(self.request.id)
    return [seen.state, seen.info]


class Hooked(Task):
    def __call__(self, *args, actor=None, **kwargs):
        calls.append(("call", actor))
        return super().__call__(*args, **kwargs)

    def before_start(self, task_id, args, kwargs):
        calls.append("before_start")

    def on_success(self, retval, task_id, args, kwargs):
        calls.append(("on_success", self.AsyncResult(task_id).state))

    def on_failure(self, exc, task_id, args, kwargs, einfo):
        calls.append(("on_failure", type(exc).__name__))

    def after_return(self, status, retval, task_id, args, kwargs, einfo):
        calls.append(("after_return", status))


@task(base=Hooked, typing=False)
def hooked(divisor):
    return 1 / divisor


@task
def gated(value):
    emit("started", value=value)
    gate("finish")
    return value


@task
def reported(value):
    emit("reported", value=value)
    return value


@task(reject_on_worker_lost=False)
def charge():
    emit("charging")
    gate("finish")
    return "charged"


@task(soft_time_limit=0.1)
def spinning():
    try:
        while True:
            time.sleep(0.01)
    except SoftTimeLimitExceeded:
        return "cleaned up"


@task
def looping():
    while True:
        time.sleep(0.01)


@task
def crashing():
    os._exit(3)


@task(bind=True)
def taken_over(self, value):
    """On its first run it loses its lease, as a worker that froze does, and returns regardless."""
    calls.append(("ran", value))
    if not self.request.delivery_info["redelivered"]:
        release = "state = 'ready', leased_until = NULL, token = token + 1"
        with connection.cursor() as cursor:
            cursor.execute(f"UPDATE leasejobs_job SET {release} WHERE id = %s", [current_job().id])
    return value


@task
def language():
    return get_language()


@task(base=DjangoTask)
def after_commit():
    pass
