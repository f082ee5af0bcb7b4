"""From a stored name, or from a Celery task, to its handler."""

from functools import cache

from celery import Celery, Task

from django_leasejobs.core import logs
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.store.celery_jobs import REPORTER

from . import late_reports
from .app import loaded_app
from .beat import sender
from .task_spec import CelerySpec

_logged: set[str] = set()


def find(name: str) -> HandlerSpec | None:
    """The first call imports the project's tasks. It never raises."""
    if name == REPORTER:
        return late_reports.handler()
    if name == sender.NAME:
        return sender.handler()
    try:
        return find_imported(loaded_app(), name)
    except (Exception, SystemExit) as error:
        if (problem := repr(error)) not in _logged:
            _logged.add(problem)
            logs.logger.exception("Could not load Celery's tasks, so %s cannot run here.", name)
        return None


def find_imported(app: Celery, name: str) -> CelerySpec | None:
    task = app.tasks.get(name)
    return None if task is None else _spec_of(task)


def adapt(obj: object) -> CelerySpec | None:
    # `shared_task` gives a proxy, which passes for a Task.
    return find_imported(obj.app, obj.name) if isinstance(obj, Task) else None


@cache
def _spec_of(task: Task) -> CelerySpec:
    return CelerySpec(task)
