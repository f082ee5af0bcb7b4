"""The queues in use. Any name is a valid queue, so a likely typo gets only a warning."""

from collections.abc import Collection, Iterable

from django.conf import settings
from django.utils.translation import gettext as _

from django_leasejobs.core import registry
from django_leasejobs.store import reports
from django_leasejobs.values.text import suggestion
from django_leasejobs.values.typed_names import queue_meant

from .worker_coverage import WorkerCoverage

_MAX_WARNINGS = 10


def of_handlers() -> set[str]:
    return {handler.options.queue for handler in registry.handlers()}


def declared() -> set[str]:
    """The queues that handlers name, and those that our backends list in TASKS."""
    backends = getattr(settings, "TASKS", {}).values()
    ours = [entry for entry in backends if entry.get("BACKEND", "").startswith("django_leasejobs.")]
    return of_handlers() | {queue for entry in ours for queue in entry.get("QUEUES") or ()}


def in_use() -> set[str]:
    """The queues that code or one of the last day's workers names, or that ever had a job."""
    return declared() | WorkerCoverage().named_queues() | set(reports.used_queues())


def meant(typed: str) -> str:
    """The queue that a person means: `Billing` is `billing`, unless `Billing` is in use too."""
    return typed if typed in declared() else queue_meant(typed, in_use())


def warnings(queues: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    unknown = [queue for queue in queues if queue not in known][:_MAX_WARNINGS]
    text = _("No job, handler or worker uses the queue “%(queue)s”.")
    return tuple(text % {"queue": queue} + suggestion(queue, known) for queue in unknown)
