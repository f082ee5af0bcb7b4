"""A periodic task as the fields of a schedule.

Most schedules run their task directly. If a part of the call is up to Celery or to the project's
code at each occurrence, the schedule runs `sender.send`, which calls `apply_async` as beat does.
"""

from typing import Any, NamedTuple

from celery import Celery, Task

from django_leasejobs.celery import routing
from django_leasejobs.celery.messages import without_nulls
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.schedules import validation
from django_leasejobs.schedules.validation import Values
from django_leasejobs.values import payloads
from django_leasejobs.values.text import suggestion

from . import sender
from .times import times_of

ROUTING_OPTIONS = ("queue", "exchange", "routing_key", "priority")
_DIRECT_OPTIONS = {*ROUTING_OPTIONS, "expires", "headers"}
_CATCH_UP = {"catch_up": "latest", "late_after": None}


class Entry(NamedTuple):
    name: str
    task: str
    schedule: Any
    args: list[Any]
    kwargs: dict[str, Any]
    options: dict[str, Any]
    # Its key in `beat_schedule`, and whether an argument is worked out at each occurrence.
    key: str = ""
    is_lazy: bool = False


def to_values(app: Celery, entry: Entry, *, in_code: bool) -> Values:
    """The cleaned fields, with `meta`. Raises InvalidOption if the entry cannot be kept."""
    if not isinstance(entry.task, str) or (task := app.tasks.get(entry.task)) is None:
        raise InvalidOption(
            f"No task is named {entry.task!r:.200}.{suggestion(entry.task, app.tasks)}"
        )
    entry = entry._replace(options=without_nulls(entry.options))
    deadline = app.conf.beat_cron_starting_deadline
    given: Values = {"name": entry.name, "cron": None, "every": None, "overlap": "allow"}
    given |= times_of(entry.schedule, app) | _queue_and_priority(app, task, entry)
    skips_late = given["cron"] and deadline is not None
    given |= {"catch_up": "none", "late_after": max(deadline, 1)} if skips_late else _CATCH_UP
    call = _direct(task, entry) or _through_sender(entry, in_code)
    values, problems = validation.clean(given | call)
    if problems:
        raise InvalidOption(" ".join(problems.values()))
    # As it is read back from the row, so that the two compare equal.
    stored = {field: values[field] for field in ("args", "kwargs")} | {"meta": call["meta"]}
    values.update(payloads.decode(payloads.encode(stored)))
    return values


def _queue_and_priority(app: Celery, task: Task, entry: Entry) -> Values:
    """The queue and the priority that `apply_async` would give the task."""
    given = {name: getattr(task, name, None) for name in ROUTING_OPTIONS} | entry.options
    options = without_nulls({name: given[name] for name in ROUTING_OPTIONS})
    try:
        route = app.amqp.router.route(options, task.name, entry.args, entry.kwargs, task)
    except Exception as error:  # A router is the project's code.
        raise InvalidOption(f"It cannot be routed: {type(error).__name__}: {error}") from None
    queue, exchange, key = route["queue"], route.get("exchange"), route.get("routing_key")
    name = queue.name
    if exchange and key:  # Otherwise Celery sends it straight to the queue.
        name = routing.queue_of(app, task.name, getattr(exchange, "name", exchange), key)
    return {"queue": name, "priority": routing.priority_of(app, task.name, route.get("priority"))}


def _direct(task: Task, entry: Entry) -> Values | None:
    """The fields of a schedule that runs the task itself, or None if it needs `sender.send`."""
    expires = entry.options.get("expires", task.expires)
    if (
        entry.is_lazy
        or entry.options.keys() - _DIRECT_OPTIONS
        or entry.options.keys() & {"exchange", "routing_key"}
        or not isinstance(expires, int | float | None)
        or (expires is not None and expires <= 0)
        or type(task).apply_async is not Task.apply_async
        or task.serializer != "json"
    ):
        return None
    meta: dict[str, Any] = {"celery": {"headers": sender.headers(entry.options)}}
    meta |= {"expires": expires} if expires else {}
    try:
        payloads.encode([entry.args, entry.kwargs, meta])
    except payloads.Unstorable:
        return None
    return {"handler": task.name, "args": entry.args, "kwargs": entry.kwargs, "meta": meta}


def _through_sender(entry: Entry, in_code: bool) -> Values:
    call = {"args": entry.args, "kwargs": entry.kwargs, "options": entry.options}
    kwargs = {"task": entry.task} | ({"entry": entry.key} if in_code else call)
    return {"handler": sender.NAME, "args": [], "kwargs": kwargs, "meta": None}
