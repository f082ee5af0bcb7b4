"""Transactions that the package opens around a handler's code."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from django_leasejobs.db import Database
from django_leasejobs.db.stale_transactions import tag_for
from django_leasejobs.values.durations import LONGEST

from .options import Options
from .running_job import RunningJob, Stopped


def job_transaction(
    db: Database, job: RunningJob | None, *, read_committed: bool = False
) -> AbstractContextManager[None]:
    """Open a transaction that cannot hold its locks for ever if this process freezes.

    The worker that takes over the job finds the transaction by its tag, and ends it. If no worker
    does, the server ends it after the idle timeout.
    """
    if job is None:
        return db.transaction(idle=Options().timeout, read_committed=read_committed)
    idle = LONGEST if job.options.timeout is None else job.options.timeout + 60
    return db.transaction(
        idle=idle, tag=tag_for(db, *job.claim.lease), read_committed=read_committed
    )


@contextmanager
def raise_if_stopped(job: RunningJob | None) -> Iterator[None]:
    """Raise Stopped if the handler notices a request to stop in the block, which is half done."""
    noticed_before = job is None or job.stop_noticed
    yield
    if job is not None and job.stop_noticed and not noticed_before:
        raise Stopped
