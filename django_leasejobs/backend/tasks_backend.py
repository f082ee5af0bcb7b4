"""The class that a project names in TASKS."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from django.apps import apps
from django.core import checks
from django.core.exceptions import ImproperlyConfigured

from django_leasejobs.core import logs, meta, options
from django_leasejobs.core.enqueue import caller_meta, enqueue_one
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.values.text import suggestion

from . import api, task_lookup, task_signals
from .api import AnyResult, AnyTask
from .results import amend, result_of
from .task_spec import BACKEND_OPTIONS, LeaseJobsTask, with_defaults

task_signals.connect()

_NO_APP = "TASKS[{!r}] is django-leasejobs, but 'django_leasejobs' is not in INSTALLED_APPS."


class LeaseJobsBackend(api.BaseTaskBackend):
    task_class: Any = LeaseJobsTask

    supports_async_task = True
    supports_defer = True
    supports_get_result = True
    supports_priority = True

    def __init__(self, alias: str, params: dict[str, Any]) -> None:
        super().__init__(alias, params)
        try:
            self.task_defaults = _read_options(self.options)
        except InvalidOption as error:
            raise ImproperlyConfigured(f"TASKS[{alias!r}]['OPTIONS']: {error}") from None

    def check(self, **kwargs: Any) -> list[checks.CheckMessage]:
        if apps.is_installed("django_leasejobs"):
            return []
        hint = "Add it there, and run migrate."
        return [checks.Error(_NO_APP.format(self.alias), hint=hint, id="leasejobs.E031")]

    def validate_task(self, task: AnyTask) -> None:
        super().validate_task(task)
        task_lookup.note_declared(task)
        try:
            options.read(with_defaults(task, self.task_defaults) | {"queue": task.queue_name})
        except InvalidOption as error:
            raise api.InvalidTask(f"{task.module_path}: {error}") from None

    def enqueue(self, task: AnyTask, args: Sequence[Any], kwargs: Mapping[str, Any]) -> AnyResult:
        if not apps.is_installed("django_leasejobs"):
            raise ImproperlyConfigured(_NO_APP.format(self.alias))
        self.validate_task(task)
        try:
            ours = task if task.backend == self.alias else task.using(backend=self.alias)
            handler = task_lookup.spec_of_task(ours)
        except InvalidOption as error:
            raise api.InvalidTask(str(error)) from None
        _warn_if_out_of_reach(task.func.__module__)
        origin = caller_meta()
        if task.run_after is not None:
            origin = meta.add(origin, run_after=task.run_after)
        job = enqueue_one(handler.settings, handler.job_data(args, dict(kwargs), origin))
        job.meta = meta.read(origin)
        result = amend(result_of(job, handler.task, handler.alias), task=task)
        api.signals.task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> AnyResult:
        from django_leasejobs.models import Job

        text = str(result_id).strip()
        is_id = text.isascii() and text.isdigit() and len(text) < 19
        job = Job.objects.filter(pk=int(text)).first() if is_id else None
        if job is None or (handler := task_lookup.find(job.name)) is None:
            raise api.TaskResultDoesNotExist(result_id)
        return result_of(job, handler.task, handler.alias)


def _read_options(given: object) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InvalidOption(f"it must be a dict, not a {type(given).__name__}.")
    for key in given:
        if str(key).lower() not in BACKEND_OPTIONS:
            known = [name.upper() for name in BACKEND_OPTIONS]
            hint = suggestion(key, known) or f" The options are {', '.join(known)}."
            raise InvalidOption(f"there is no option {key!r}.{hint}")
    lowered = {key.lower(): value for key, value in given.items()}
    options.read({"max_attempts": 1} | lowered)
    return lowered


@cache
def _warn_if_out_of_reach(module: str) -> None:
    if not task_lookup.worker_will_find(module):
        logs.logger.warning(
            "%s is in no installed app, so a worker will not import it to run its tasks. "
            "Add it to LEASEJOBS['IMPORTS'].",
            module,
        )
