"""Handlers that show how a test's transaction treats them."""

from django.db import IntegrityError, close_old_connections, connection, transaction

from django_leasejobs import Snooze, current_job, job, once
from tests.testapp.models import Effect


def _note(label):
    return Effect.objects.create(label=label, job_id=current_job().id)


@job
def write(label):
    _note(label)


@job
async def awrite(label):
    await Effect.objects.acreate(label=label)
    return current_job().attempt


@job(queue="elsewhere")
def chain(left):
    _note(f"link {left}")
    if left:
        chain.enqueue(left - 1)


@job
def hooks():
    transaction.on_commit(lambda: _note("at once"))
    with transaction.atomic(durable=True):
        transaction.on_commit(lambda: write.enqueue("enqueued by a hook"))
        transaction.on_commit(lambda: _note("after the block"))
        _note("in the block")
    try:
        with transaction.atomic():
            transaction.on_commit(lambda: _note("hook of a block that failed"))
            _note("in a block that failed")
            raise KeyError
    except KeyError:
        _note("last")


@job(max_attempts=2)
def collide(catch=False):
    first = _note("before")
    try:
        Effect.objects.create(pk=first.pk, label="twin")
    except IntegrityError:
        if not catch:
            raise
    _note("after")


@job
def bad_sql():
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM no_such_table")


@job(atomic=True)
def all_or_nothing(fail):
    _note("atomic")
    transaction.on_commit(lambda: _note("committed"))
    if fail:
        raise KeyError("half way")


@job
def resumable(steps, fail_at):
    me = current_job()
    while (step := me.checkpoint or 0) < steps:
        with transaction.atomic():
            _note(f"step {step}")
            me.save_checkpoint(step + 1)
            if step == fail_at and me.attempt == 1:
                raise ConnectionError
        me.progress(step + 1, steps)


@job
def guarded(key):
    with once(key) as first:
        if first:
            _note(key)


@job
def identify():
    _note(f"{current_job().attempt} {current_job().idempotency_key}")


@job
def wait_for(label):
    if not Effect.objects.filter(label=label).exists():
        raise Snooze(0)


@job(rate="2/h")
def rated(n):
    _note(f"rated {n}")


@job(max_running=1, limit_by="{account}")
def one_at_a_time(account):
    _note(f"account {account}")


@job
def tidy():
    close_old_connections()
    _note("tidied")


@job
def interrupt():
    raise KeyboardInterrupt


@job
def leave_open():
    transaction.atomic().__enter__()
    _note("never committed")
