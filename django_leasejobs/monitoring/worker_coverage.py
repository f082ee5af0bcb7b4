"""Which jobs the workers can run, and why none can. Times are seconds since the epoch."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from django.utils.translation import gettext as _

from django_leasejobs.core import registry
from django_leasejobs.store import reports
from django_leasejobs.values.payloads import decode

from .health_report import Reason


class _WorkerGroup(NamedTuple):
    queues: list[str] | None
    handlers: frozenset[str]
    live_until: float
    # None when no worker of this group is live.
    newest_start: float | None


class WorkerCoverage:
    """The workers of the last day, grouped by queues and handlers. They are read on first use."""

    @cached_property
    def _groups(self) -> list[_WorkerGroup]:
        return [
            _WorkerGroup(decode(queues or "null"), frozenset(decode(handlers)), until, newest)
            for queues, handlers, until, newest in reports.worker_kinds()
        ]

    def _serving(self, queue: str, name: str | None = None) -> Iterator[_WorkerGroup]:
        for group in self._groups:
            if (group.queues is None or queue in group.queues) and (
                name is None or name in group.handlers or _imported_on_demand(name)
            ):
                yield group

    def named_queues(self) -> set[str]:
        return {queue for group in self._groups for queue in group.queues or ()}

    def serves(self, queue: str) -> bool:
        return any(group.newest_start for group in self._serving(queue))

    def newest_start(self, queue: str, name: str) -> float | None:
        """The start time of the newest live worker that serves the queue and knows the handler."""
        return max(filter(None, (k.newest_start for k in self._serving(queue, name))), default=None)

    def served_until(self, queue: str, name: str) -> float:
        """Until when a worker for this queue and handler was live, or 0 if none ever was."""
        return max((group.live_until for group in self._serving(queue, name)), default=0.0)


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
    if refused and declined and declined.startswith(needs := f"{name}(needs "):
        text = _("No live worker has %(paths)s in MIDDLEWARE or CONTEXT_VARS.")
        return Reason("declined", text % {"paths": declined.removeprefix(needs).rstrip(")")})
    if refused:
        text = _("No live worker has code that takes the call %(call)s.")
        return Reason("declined", text % {"call": declined})
    return None


def _imported_on_demand(name: str) -> bool:
    """Whether workers import this handler on first use, and therefore do not list it."""
    with suppress(Exception):  # If the import fails here, it fails in workers too.
        return registry.find_in_sources(name) is not None
    return False
