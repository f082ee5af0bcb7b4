"""Tasks as a source of handlers. Nothing of django.tasks is imported until a project uses it."""

import sys
from contextlib import suppress
from functools import cache

from django.conf import settings
from django.utils.module_loading import import_string

from django_leasejobs.core.handler_spec import HandlerSpec


class TaskSource:
    def in_use(self) -> bool:
        """Whether TASKS names our backend, or a task was passed in place of a handler."""
        if settings.configured:
            _import_backends()
        return f"{__package__}.task_lookup" in sys.modules

    def find(self, name: str) -> HandlerSpec | None:
        if not self.in_use():
            return None
        from . import task_lookup

        return task_lookup.find(name)

    def adapt(self, obj: object) -> HandlerSpec | None:
        if not hasattr(obj, "get_backend") or isinstance(obj, type):
            return None
        from . import api, task_lookup

        return task_lookup.spec_of_task(obj) if isinstance(obj, api.Task) else None

    def names(self) -> list[str]:
        return []  # A task is found by its dotted path, and nothing lists them.


@cache
def _import_backends() -> None:
    for params in getattr(settings, "TASKS", {}).values():
        with suppress(Exception):  # Django reports a broken backend where it is used.
            import_string(params["BACKEND"])
