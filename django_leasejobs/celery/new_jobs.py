"""Storing the job of a message, on the caller's connection and in its transaction."""

from typing import cast

from django_leasejobs.core.enqueue import send_enqueued
from django_leasejobs.store import chords, insert
from django_leasejobs.store.insert import Inserted

from .attempt import Attempt, NewJob


def enqueue(job: NewJob) -> int:
    inserted = cast(Inserted, insert.insert(*job))  # It has no key, so it is no duplicate.
    send_enqueued(job.settings, [inserted.id])
    return inserted.id


def count_additions(running: Attempt) -> None:
    for group_id in running.additions:
        chords.add_member(group_id)
    running.additions = ()
