"""Sending a running job's log lines ahead, so that the coordinator has them if the runner dies."""

import os
from collections.abc import Callable, Iterable

from django_leasejobs.core.attempt_log import MAX_LINES
from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.execution.kept_logs import log_text
from django_leasejobs.store.claim import Lease
from django_leasejobs.worker import protocol


class LogSender:
    def __init__(self, send: Callable[[protocol.Message], None]) -> None:
        self._send, self._pid = send, os.getpid()
        # The count of lines, and the checkpoint, whose secrets may be in lines that were sent.
        self._sent: dict[Lease, tuple[int, str | None]] = {}

    def send_changed(self, jobs: Iterable[RunningJob]) -> None:
        latest = {}
        for job in jobs:
            if job.log:
                lease = job.claim.lease
                latest[lease] = (job.log.count, job.checkpoint)
                if latest[lease] != self._sent.get(lease):
                    self._send((protocol.LOG_LINES, lease, log_text(job)))
        self._sent = latest

    def send_at_once(self, job: RunningJob) -> None:
        """For a job that has killed a runner before: its next step may crash, or hold the GIL."""
        if job.log and job.log.count <= MAX_LINES and os.getpid() == self._pid:
            self._send((protocol.LOG_LINES, job.claim.lease, log_text(job)))
