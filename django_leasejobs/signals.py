"""Signals about jobs. Each is sent with `job`, a JobInfo.

An exception in a receiver is logged, and changes nothing about the job.
"""

import logging
from dataclasses import dataclass

from django.dispatch import Signal

__all__ = [
    "JobInfo",
    "job_dead_lettered",
    "job_enqueued",
    "job_failed",
    "job_started",
    "job_succeeded",
    "lease_lost",
]

job_enqueued = Signal()
job_started = Signal()
job_succeeded = Signal()  # also: result
job_failed = Signal()  # also: exception
job_dead_lettered = Signal()  # also: error
lease_lost = Signal()

logger = logging.getLogger("django_leasejobs")


@dataclass(frozen=True, slots=True)
class JobInfo:
    """Which job a signal is about. `attempt` is 0 before the first start."""

    id: int
    name: str
    queue: str
    attempt: int


def send(signal: Signal, job: JobInfo, **details: object) -> None:
    try:
        signal.send_robust(JobInfo, job=job, **details)
    except BaseException:  # send_robust lets SystemExit through
        logger.exception("A signal receiver failed for job %s.", job.id)
