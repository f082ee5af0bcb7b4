"""Saying that the database refused a write: in the log, and in the job's history."""

import logging
from collections.abc import Callable, Iterator

from django.db import Error

from django_leasejobs.core import logs
from django_leasejobs.execution.fallbacks import claim_delay, refusal_details
from django_leasejobs.store import set_aside
from django_leasejobs.store.claim import Claim, ClaimingWorker, Lease
from django_leasejobs.store.outcomes import ErrorDetails
from django_leasejobs.store.refusals import RefusedJobs, write_accepted
from django_leasejobs.values.durations import describe


class RefusalReports:
    def __init__(self, worker: ClaimingWorker) -> None:
        self.jobs = worker.refused or RefusedJobs()
        self.undeletable = RefusedJobs(skip_for=86400.0)
        self._worker = worker.name
        self._reported: dict[Lease, set[str]] = {}
        self._logged: dict[str, str] = {}

    def details(self, what: str, error: Error) -> ErrorDetails:
        return refusal_details(what, error, self._worker)

    def report(self, claim: Claim, what: str, error: Error) -> None:
        """Report a write that the job can go on without, once for each attempt."""
        if what not in (reported := self._reported.setdefault(claim.lease, set())):
            self.note(claim.id, details := self.details(what, error))
            logs.log_job(claim, logging.WARNING, f"goes on. {details.message}")
            reported.add(what)

    @property
    def any_reported(self) -> bool:
        return bool(self._reported)

    def forget(self, lease: Lease) -> None:
        self._reported.pop(lease, None)

    def note(self, job_id: int, details: ErrorDetails) -> None:
        """If the history refuses this too, only the log says why."""
        _try(lambda: set_aside.note(job_id, details))

    def without_a_job(self, what: str, write: Callable[[], object]) -> None:
        """Make a write that the worker can do without. A refusal is logged when it changes."""
        if error := _try(write):
            message = self.details(what, error).message
            if self._logged.get(what) != message:
                logs.logger.error("Worker %s goes on. %s", self._worker, message)
            self._logged[what] = message

    def pass_over_undeletable(self) -> None:
        """Keep the old jobs that pruning was refused, as when a foreign key points to them."""
        for job_id, (what, error) in list(self.undeletable.new.items()):
            self.note(job_id, details := self.details(what, error))
            logs.logger.warning("Job #%d is kept past its time. %s", job_id, details.message)
            self.undeletable.skip(job_id)
            del self.undeletable.new[job_id]

    def set_aside_new(self) -> Iterator[tuple[Claim, str]]:
        """Move the jobs that could not be claimed out of the way. Yield any that die, and why."""
        for job_id, (what, error) in list(self.jobs.new.items()):
            if found := set_aside.describe(job_id):
                claim, earlier_refusals = found
                details = self.details(what, error)
                if self._set_aside(claim, details, claim_delay(earlier_refusals)):
                    yield claim, details.message
            del self.jobs.new[job_id]

    def _set_aside(self, claim: Claim, details: ErrorDetails, delay: float | None) -> bool:
        moved: list[bool] = []
        _try(lambda: moved.append(set_aside.set_aside(claim, details, delay)))
        if any(moved):
            text = "is dead" if delay is None else f"is postponed by {describe(delay)}"
        else:
            self.note(claim.id, details)
            self.jobs.skip(claim.id)
            text = "is passed over for now"
        logs.log_job(claim, logging.ERROR, f"{text}. {details.message}")
        return any(moved) and delay is None


def _try(write: Callable[[], object]) -> Error | None:
    """Return the error if the database refuses the write."""
    return write_accepted([write], lambda _: write()).get(write)
