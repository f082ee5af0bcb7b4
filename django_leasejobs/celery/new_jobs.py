"""Storing the job of a message, on the caller's connection and in its transaction."""

from typing import NamedTuple, cast

from django_leasejobs.core.enqueue import send_enqueued
from django_leasejobs.store import insert
from django_leasejobs.store.insert import Inserted, JobData, JobSettings


class NewJob(NamedTuple):
    settings: JobSettings
    data: JobData


def enqueue(job: NewJob) -> int:
    # The job has no key, so it cannot be a duplicate.
    inserted = cast(Inserted, insert.insert(job.settings, job.data))
    send_enqueued(job.settings, [inserted.id])
    return inserted.id
