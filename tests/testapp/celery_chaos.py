"""Celery tasks for the chaos run. Each takes long enough for faults to find it running."""

import time

from celery import Celery

from django_leasejobs import current_job

app = Celery(
    "chaos", broker="leasejobs://", backend="leasejobs://", set_as_current=False, fixups=[]
)
task = app.task(shared=False)


@task
def append(trail, step):
    time.sleep(0.05)
    return [*trail, step]


@task
def collect(results):
    time.sleep(0.05)
    return results


@task
def fragile(trail, step):
    """It fails until it is replayed."""
    from django_leasejobs.models import DeadLetter

    if not DeadLetter.objects.filter(job_id=current_job().id).exists():
        raise ValueError(step)
    return [*trail, step]


@app.task(shared=False, bind=True, max_retries=None)
def hesitant(self, trail, step):
    if not self.request.retries:
        raise self.retry(countdown=0.1)
    return [*trail, step]


@app.task(shared=False, bind=True)
def delegating(self, trail, step):
    time.sleep(0.05)
    return self.replace(append.s(trail, step))


@task
def errback(task_id):
    pass
