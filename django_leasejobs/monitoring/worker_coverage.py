"""What the workers can do, and could do. Instants are seconds since the epoch."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from django_leasejobs.core import registry
from django_leasejobs.store import reports
from django_leasejobs.values import payloads


class _Kind(NamedTuple):
    queues: frozenset[str] | None
    handlers: frozenset[str]
    live_until: float
    # None when none of this kind is live.
    newest_start: float | None


class WorkerCoverage:
    """The last day's workers, read when first needed."""

    @cached_property
    def _kinds(self) -> list[_Kind]:
        return [
            _Kind(None if queues is None else _names(queues), _names(handlers), until, newest)
            for queues, handlers, until, newest in reports.worker_kinds()
        ]

    def _able(self, queue: str, name: str | None = None) -> Iterator[_Kind]:
        for kind in self._kinds:
            if (kind.queues is None or queue in kind.queues) and (
                name is None or name in kind.handlers or _found_on_demand(name)
            ):
                yield kind

    def named_queues(self) -> set[str]:
        return {queue for kind in self._kinds for queue in kind.queues or ()}

    def serves(self, queue: str) -> bool:
        return any(kind.newest_start for kind in self._able(queue))

    def newest_start(self, queue: str, name: str) -> float | None:
        """When the newest live worker started that serves the queue and knows the handler."""
        return max(filter(None, (k.newest_start for k in self._able(queue, name))), default=None)

    def able_until(self, queue: str, name: str) -> float:
        """Until when such a worker was live, or 0 if there was none."""
        return max((kind.live_until for kind in self._able(queue, name)), default=0.0)


def _names(encoded: str) -> frozenset[str]:
    return frozenset(payloads.decode(encoded))


def _found_on_demand(name: str) -> bool:
    """Whether it is a handler that workers import at first use, and so do not list."""
    with suppress(Exception):  # What cannot be imported here is unknown there too.
        return registry.find_in_sources(name) is not None
    return False
