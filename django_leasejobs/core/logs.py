"""Log records that say which job they are about."""

import logging
from collections.abc import Iterable
from typing import Any

from django_leasejobs.store.claim import Claim

from . import default_output
from .running_job import running

logger = logging.getLogger("django_leasejobs")

# A record has this attribute if it is about a failure that observers are told of too.
ABOUT_FAILURE = "_leasejobs_failure"

_NO_JOB = {"job_id": None, "job_name": None, "job_queue": None, "job_attempt": None}
_collecting = False


def _fields(claim: Claim) -> dict[str, object]:
    return dict(zip(_NO_JOB, (claim.id, claim.name, claim.queue, claim.attempt), strict=True))


def log_job(
    claim: Claim,
    level: int,
    text: str,
    error: BaseException | None = None,
    *,
    about_failure: bool = False,
) -> None:
    """Log one line about a job. Its arguments never go in a log."""
    extra = _fields(claim) | {ABOUT_FAILURE: 1} if about_failure else _fields(claim)
    logger.log(level, "%s #%d %s", claim.name, claim.id, text, exc_info=error, extra=extra)


def tag_records() -> None:
    """Give every record job_id, job_name, job_queue and job_attempt, which are None outside a job.

    A call's own `extra={"job_id": ...}` still works, and wins.
    """
    make = logging.Logger.makeRecord
    if getattr(make, "tags_jobs", False):
        return

    def make_tagged(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        job = running.get()
        for name, value in (_NO_JOB if job is None else _fields(job.claim)).items():
            record.__dict__.setdefault(name, value)
        return record

    make_tagged.tags_jobs = True  # type: ignore[attr-defined]
    # A record factory would make logging raise KeyError at a call that has these in `extra`.
    logging.Logger.makeRecord = make_tagged  # type: ignore[method-assign]


def collect_records() -> None:
    """Add each record to the log of the attempt that made it, whichever handlers it has.

    A handler on the root logger would miss loggers that do not propagate, and disarm `basicConfig`.
    """
    global _collecting
    if _collecting:
        return
    _collecting, call_handlers = True, logging.Logger.callHandlers

    def call_and_collect(self: logging.Logger, record: logging.LogRecord) -> None:
        call_handlers(self, record)  # First, since their filters may take secrets out.
        if (job := running.get()) is not None and self is not logger:
            job.add_to_log(record)

    logging.Logger.callHandlers = call_and_collect  # type: ignore[method-assign]


def configure(verbosity: int, modules: Iterable[str] = ()) -> None:
    """Set logging up in a worker's process. `modules` are those that hold its handlers."""
    tag_records()
    collect_records()
    default_output.show_own_lines(logger, verbosity)
    default_output.label_other_lines()
    for module in modules:
        default_output.show_info(module, verbosity)
