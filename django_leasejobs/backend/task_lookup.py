"""From a task to its stored name, and back.

The name is the task's dotted path. Sent to another backend than its own, it ends in "@alias".
A stored name can import only a module of an installed app or of IMPORTS, and run only a task.
"""

import inspect
import sys
import threading
from functools import lru_cache
from importlib import import_module
from types import ModuleType
from typing import Any, cast

from django.apps import apps
from django.core.signals import setting_changed
from django.dispatch import receiver

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.values.text import LONGEST_NAME, one_line

from .api import AnyTask, Task, task_backends
from .task_spec import TaskSpec

_found: dict[str, TaskSpec] = {}
# Modules whose tasks were declared while Django loaded the apps, as it does in a worker too.
_loaded_with_apps: set[str] = set()
# Two threads that import a cycle of modules at once could each see a half-imported module.
_importing = threading.RLock()


def spec_of_task(task: AnyTask) -> TaskSpec:
    """The handler that enqueues like this task, with its queue, priority and time."""
    path = task.module_path
    handler = _found.get(path)
    if handler is None or handler.task.func is not task.func:
        module = task.func.__module__
        declared = None if module == "__main__" else _declared(sys.modules.get(module), path)
        if declared is None:
            raise InvalidOption(
                f"{path}: a worker could not find this task. "
                "Declare it at the top of a module that can be imported, beside its function."
            )
        handler = _found[path] = TaskSpec(path, declared, declared.backend)
    if task.backend != handler.alias:
        handler = TaskSpec(f"{path}@{task.backend}", handler.task, task.backend)
    queue, priority, run_at = task.queue_name, int(task.priority), task.run_after
    return handler.using(queue=queue, priority=priority, run_at=run_at)


def find(name: str) -> TaskSpec | None:
    """The handler of the task that is stored under this name, if there is one. It never raises."""
    if handler := _found.get(name):
        return handler
    path, _, alias = name.partition("@")
    parts = path.split(".")
    if len(name) > LONGEST_NAME or not all(map(str.isidentifier, parts)) or "__main__" in parts:
        return None
    try:
        for end in range(len(parts) - 1, 0, -1):
            task = _declared(_module(".".join(parts[:end])), path)
            if task is not None and (not alias or alias in task_backends):
                return _found.setdefault(name, TaskSpec(name, task, alias or task.backend))
    except Exception as error:
        _log_once(name, f"{type(error).__name__}: {error}")
    return None


def note_declared(task: AnyTask) -> None:
    if apps.loading and not apps.ready:
        _loaded_with_apps.add(task.func.__module__)


def worker_will_find(module: str) -> bool:
    return module in _loaded_with_apps or _may_import(module)


def _may_import(module: str) -> bool:
    roots = (*(app.name for app in apps.get_app_configs()), *conf.config().imports)
    return any(module == root or module.startswith(f"{root}.") for root in roots)


def _module(name: str) -> ModuleType | None:
    return _imported(name) if name in sys.modules or _may_import(name) else None


@lru_cache(maxsize=4096)
def _imported(name: str) -> ModuleType | None:
    try:
        with _importing:
            return import_module(name)
    except (Exception, SystemExit) as error:
        absent = isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}.")
        if not absent:
            logs.logger.exception("Could not import %s, so its tasks cannot run here.", name)
        return None


def _declared(module: ModuleType | None, path: str) -> AnyTask | None:
    """The task under its own name in the module, or else under any other."""
    if module is None:
        return None
    named: Any = module
    for part in path.removeprefix(f"{module.__name__}.").split("."):
        named = inspect.getattr_static(named, part, None)
    for candidate in (named, *vars(module).copy().values()):
        # Not isinstance, which would make a lazy object evaluate itself.
        if issubclass(type(candidate), Task) and candidate.module_path == path:
            return cast(AnyTask, candidate)
    return None


@lru_cache(maxsize=1024)
def _log_once(name: str, why: str) -> None:
    logs.logger.error("The task %s cannot run here: %s", name, one_line(why))


@receiver(setting_changed)
def _forget(setting: str, **kwargs: object) -> None:
    if setting in {"TASKS", "LEASEJOBS", "INSTALLED_APPS"}:
        _found.clear()
        _imported.cache_clear()
