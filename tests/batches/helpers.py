from unittest import mock

from django.db import connection

from django_leasejobs import batch, batches, deadletters
from django_leasejobs.db import clock
from django_leasejobs.models import Batch, Job
from django_leasejobs.store import prune
from tests.store.helpers import sql
from tests.support.waiting import wait_for
from tests.testapp.jobs import fanout


def make(good=0, bad=0, **options):
    """A stored batch with both callbacks, of members that succeed and then of some that die."""
    callbacks = {"on_finish": fanout.finished.bind(), "on_success": fanout.succeeded.bind()}
    with batch(**callbacks | options) as members:
        members.add_many(fanout.member, ({"n": n, "fails": n >= good} for n in range(good + bad)))
    return Batch.objects.get(pk=members.id)


def jobs_of(handler):
    return Job.objects.filter(name=handler.name).order_by("pk")


def callbacks():
    """How many on_finish and on_success jobs there are."""
    return jobs_of(fanout.finished).count(), jobs_of(fanout.succeeded).count()


def counts(stored):
    """Pending, done, dead and cancelled."""
    found = batches.counts([stored])[stored.pk]
    return found.pending, found.done, found.dead, found.cancelled


def reread(instance):
    return type(instance).objects.get(pk=instance.pk)


def settle_fully():
    for _ in range(100):
        if not batches.settle() + deadletters.advance_trials():
            return
    raise AssertionError("settle() never comes to rest.")


def prune_everything():
    ended = clock()
    wait_for(lambda: (clock() - ended).total_seconds() > 0.002)
    prune.prune_jobs(0.0, 10_000)
    prune.prune_records(0.0, 10_000)


def prune_as_release_1():
    """Its workers keep nothing for a callback."""
    with mock.patch.object(prune, "IS_KEPT", "false"):
        prune_everything()


def rows_or_steps(action):
    """PostgreSQL's rows read by `action`, or the fours of SQLite's instructions."""
    if connection.vendor == "postgresql":
        read = """SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
                  WHERE starts_with(relname, 'leasejobs_')"""
        [(before,)] = sql(read)
        action()
        return sql(read)[0][0] - before
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 4)
    try:
        action()
    finally:
        connection.connection.set_progress_handler(None, 0)
    return len(steps)
