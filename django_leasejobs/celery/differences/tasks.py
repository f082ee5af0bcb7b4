"""The options of the app's tasks, from whichever setting, base class or annotation."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from celery import Celery, Task

from django_leasejobs.celery import task_lookup
from django_leasejobs.celery.app import own_tasks
from django_leasejobs.exceptions import InvalidOption

from .difference import Difference, Level, about


class _Rule(NamedTuple):
    option: str
    level: Level
    applies: Callable[[Task], object]
    text: str


def _acks_failures(task: Task) -> bool:
    names = ("acks_on_failure_or_timeout", "acks_on_failure", "acks_on_timeout")
    return all(getattr(task, name, None) is not False for name in names)


def _has_priority(task: Task) -> bool:
    options = task.app.conf.broker_transport_options or {}
    routes = task.app.conf.task_routes
    patterns = routes.items() if isinstance(routes, dict) else ()
    routed = any(
        isinstance(route, dict) and route.get("priority") and fnmatchcase(task.name, str(pattern))
        for pattern, route in patterns
    )
    return bool(task.priority or routed) and "lowest_priority_first" not in options


_RULES = (
    _Rule(
        "acks_late",
        "note",
        lambda task: not task.acks_late and task.reject_on_worker_lost is not False,
        "It is off, but a task runs again if its worker dies, or if it outlasts --grace at a "
        "stop. Give reject_on_worker_lost=False to a task that must not repeat.",
    ),
    _Rule(
        "reject_on_worker_lost",
        "note",
        lambda task: task.reject_on_worker_lost is False,
        "It is False, so the task becomes a dead letter if its worker dies or stops during it.",
    ),
    _Rule(
        "retry_on_worker_lost",
        "note",
        lambda task: getattr(task, "retry_on_worker_lost", False),
        "It has no effect. The task runs again in any case, and that is not one of its retries.",
    ),
    _Rule(
        "acks_on_failure_or_timeout",
        "warning",
        lambda task: not _acks_failures(task),
        "It has no effect. A task that fails is a dead letter, and runs again when it is replayed.",
    ),
    _Rule(
        "rate_limit",
        "warning",
        lambda task: task.rate_limit and not task.app.conf.worker_disable_rate_limits,
        "It holds for all workers together, and not for each one.",
    ),
    _Rule(
        "soft_time_limit",
        "note",
        lambda task: task.soft_time_limit,
        "It is raised in a thread, so a call that blocks, such as sleep() or a query, ends first.",
    ),
    _Rule(
        "time_limit",
        "note",
        lambda task: task.time_limit,
        "It is raised in a thread. A call that still blocks after --grace ends with its runner.",
    ),
    _Rule(
        "priority",
        "warning",
        _has_priority,
        "A higher number goes first, as on RabbitMQ. For Redis's order, set "
        "lowest_priority_first in broker_transport_options. Set it to False to keep this order.",
    ),
    _Rule(
        "throws",
        "note",
        lambda task: task.throws,
        "It has no effect. These errors too are logged, and make dead letters.",
    ),
    _Rule(
        "Request",
        "warning",
        lambda task: task.Request != Task.Request,
        "It is never made, so its hooks do not run. Use the task's on_failure, or task_failure.",
    ),
    _Rule(
        "Strategy",
        "error",
        lambda task: task.Strategy != Task.Strategy,
        "It is never used, so the task is called once for each message, with its arguments.",
    ),
)


def differences(app: Celery) -> Iterator[Difference]:
    tasks = own_tasks(app).values()
    for task in tasks:
        try:
            task_lookup.find_imported(app, task.name)
        except InvalidOption as error:
            yield Difference("error", f"task {task.name}", str(error), (task.name,))
    for rule in _RULES:
        names = (task.name for task in tasks if rule.applies(task))
        yield from about(names, rule.level, f"{rule.option} of", rule.text)
