"""The queues in use. Any name is a valid queue, so a likely typo gets only a warning."""

from collections.abc import Collection, Iterable

from django.utils.translation import gettext as _

from django_leasejobs.core import registry
from django_leasejobs.store import reports
from django_leasejobs.values.text import suggestion

from .worker_coverage import WorkerCoverage

_MOST_WARNINGS = 10


def of_handlers() -> set[str]:
    return {handler.options.queue for handler in registry.handlers()}


def in_use() -> set[str]:
    """The queues that a handler or one of the last day's workers names, or that ever had a job."""
    return of_handlers() | WorkerCoverage().named_queues() | set(reports.used_queues())


def warnings(queues: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    unknown = [queue for queue in queues if queue not in known][:_MOST_WARNINGS]
    text = _("No job, handler or worker uses the queue “%(queue)s”.")
    return tuple(text % {"queue": queue} + suggestion(queue, known) for queue in unknown)
