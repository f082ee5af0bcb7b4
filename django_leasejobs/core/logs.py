"""Log records that say which job they are about."""

import logging
from typing import Any

from django_leasejobs.store.claim import Claim

from .running_job import running

logger = logging.getLogger("django_leasejobs")

_NO_JOB = {"job_id": None, "job_name": None, "job_queue": None, "job_attempt": None}


def _fields(claim: Claim) -> dict[str, object]:
    return dict(zip(_NO_JOB, (claim.id, claim.name, claim.queue, claim.attempt), strict=True))


def log_job(claim: Claim, level: int, text: str, error: BaseException | None = None) -> None:
    """Log one line about a job. Its arguments never go in a log."""
    logger.log(level, "%s #%d %s", claim.name, claim.id, text, exc_info=error, extra=_fields(claim))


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


def configure(verbosity: int) -> None:
    """Make a worker's lines visible, unless the project's LOGGING has decided about them."""
    tag_records()
    if verbosity != 1 or logger.level == logging.NOTSET:
        logger.setLevel({0: logging.WARNING, 1: logging.INFO}.get(verbosity, logging.DEBUG))
    if not logger.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(
            logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
        )
        logger.addHandler(handler)
