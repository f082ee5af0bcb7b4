"""Driving the store by hand, as a worker would."""

import threading
from contextlib import contextmanager
from datetime import timedelta

from django.db import connection, connections, transaction

from django_leasejobs.db import clock
from django_leasejobs.models import Job
from django_leasejobs.store import claim, finish
from django_leasejobs.store.outcomes import Dead, ErrorDetails, Released, Retrying
from tests.support.waiting import wait_for

ERROR = ErrorDetails(
    "raised", "builtins.ValueError", "ValueError: no", "Traceback", "app.jobs.f", "w"
)
DEAD = Dead(error=ERROR)
RETRY = Retrying(error=ERROR, counted=True)
RELEASED = Released(started=True)


def take(limit=100, queue="default", worker="w", after=None):
    return claim.claim(claim.ClaimingWorker(worker, 30), queue, limit, after)


def succeed(taken, result=None):
    return finish.succeed([(*taken.lease, result)])


def record(taken, outcome=RELEASED):
    return finish.record([(taken, outcome)])


def kill(job):
    """Run a ready job to its dead letter, and return the letter."""
    [taken] = [taken for taken in take(queue=job.queue) if taken.id == job.id]
    record(taken, DEAD)
    return job.dead_letters.open().get()


def backdate(job_id, field, seconds=1):
    Job.objects.filter(pk=job_id).update(**{field: clock() - timedelta(seconds=seconds)})


class Elsewhere(threading.Thread):
    """Runs a function on another connection. `result()` waits for it."""

    def __init__(self, function):
        super().__init__()
        self._function, self._value, self._error = function, None, None
        self.start()

    def run(self):
        try:
            self._value = self._function()
        except Exception as error:
            self._error = error
        finally:
            connections.close_all()

    def result(self):
        self.join()
        if self._error:
            raise self._error
        return self._value


@contextmanager
def open_transaction(function, *, commit=True):
    """Run a function on another connection, and keep its transaction open during the block."""
    ran, end = threading.Event(), threading.Event()

    def hold():
        with transaction.atomic():
            try:
                function()
            finally:
                ran.set()
            end.wait()
            transaction.set_rollback(not commit)

    holder = Elsewhere(hold)
    ran.wait()
    try:
        yield
    finally:
        end.set()
        holder.result()


def sql(statement, params=None):
    with connection.cursor() as cursor:
        cursor.execute(statement, params)
        return cursor.fetchall() if cursor.description else None


def wait_for_lock_waiter():
    waiters = """SELECT 1 FROM pg_stat_activity
                 WHERE wait_event_type = 'Lock' AND datname = current_database()"""
    wait_for(lambda: sql(waiters))


def use_every_index():
    """Each time that a query names the table, the planner reads every index that is still new."""
    with transaction.atomic():
        sql("""INSERT INTO leasejobs_job (name, queue, state, apart, behind, turn_key, batch_id,
                   key, key_held, key_expires_at, expires_at, debounce_count, watched, task_id,
                   finished_at, args, kwargs, enqueued_at, run_at)
               SELECT '', '', state, true, false, '', 0, state, true, now(), now(), 1, true, '',
                   CASE WHEN state = 'dead' THEN now() END, '', '', now(), now()
               FROM unnest('{scheduled,blocked,ready,leased,waiting,dead}'::text[]) AS state""")
        transaction.set_rollback(True)
