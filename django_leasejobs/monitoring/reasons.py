"""Reasons why a job is not running, shared by the health checks and `why`."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from .worker_coverage import WorkerCoverage


@dataclass(frozen=True, slots=True)
class Reason:
    """`code` is for programs and `text` is for people. `job_ids` are the blocking jobs."""

    code: str
    text: str
    job_ids: tuple[int, ...] = ()

    def __str__(self) -> str:
        return self.text


def why_no_worker(
    workers: WorkerCoverage, queue: str, name: str, declined: str | None, tried_at: float | None
) -> Reason | None:
    """Why no live worker can run a job, or None if one can. `tried_at` is its latest claim."""
    if not workers.serves(queue):
        text = _("No live worker serves the queue “%(queue)s”.")
        return Reason("no_worker", text % {"queue": queue})
    newest = workers.newest_start(queue, name)
    # A worker that started after the job was declined may have newer code.
    refused = declined is not None and (newest or 0) <= (tried_at or 0)
    if newest is None or (refused and declined == f"{name}(unknown handler)"):
        text = _("No live worker of the queue “%(queue)s” knows the handler %(name)s.")
        return Reason("unknown_handler", text % {"queue": queue, "name": name})
    if refused:
        text = _("No live worker has code that takes the call %(call)s.")
        return Reason("declined", text % {"call": declined})
    return None
