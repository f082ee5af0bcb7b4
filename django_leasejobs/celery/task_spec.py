"""A Celery task as a handler: its options, and the calls that it accepts."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from celery import Task
from celery.app.trace import task_has_custom
from celery.utils.time import rate

from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.options import MOST, Rate
from django_leasejobs.core.signatures import ANY_CALL, Accepted, accepted_by
from django_leasejobs.exceptions import InvalidOption, JobLost, JobTimeout
from django_leasejobs.store.insert import JobData

from . import routing
from .tracer import Tracer


class CelerySpec(HandlerSpec):
    def __init__(self, task: Task) -> None:
        self.task = task
        retries = getattr(task, "retry_kwargs", {}).get("max_retries", task.max_retries)
        given = {
            "name": task.name,
            "queue": _usual_queue(task),
            "priority": routing.priority_of(task.app, task.name, task.priority),
            # Only the task itself asks for a retry: see `tracer`.
            "max_attempts": MOST if retries is None else min(max(int(retries), 0) + 1, MOST),
            "give_up_on": (JobTimeout, JobLost),
            "timeout": task.time_limit or None,
        }
        func = functools.partial(Tracer(task).run)
        vars(func).update(__module__=type(task).__module__, __qualname__=task.name)
        super().__init__(func, given)
        limit = _rate(task)
        self.options = replace(self.options, rate=limit, crash_counts_at_once=False)
        self.limited = limit is not None

    def accepted(self) -> Accepted:
        accepted, has_call = accepted_by(self.task.run), task_has_custom(self.task, "__call__")
        if self.task.typing and not has_call:
            return accepted
        # A base class may take arguments away, or add some.
        known = accepted.positions_known and not has_call
        return accepted._replace(outer=ANY_CALL, exact=False, positions_known=known)

    def job_data(
        self, args: Sequence[object], kwargs: dict[str, object], meta: str | None = None
    ) -> JobData:
        return super().job_data(args, kwargs, meta).for_release_2()


def _usual_queue(task: Task) -> str:
    """The queue of a job that Celery does not route, such as one that is enqueued by hand."""
    app, options = task.app, {"queue": task.queue} if getattr(task, "queue", None) else {}
    try:
        route: dict[str, Any] = app.amqp.router.route(options, task.name, (), {}, task)
    except Exception:  # A router function may need the arguments of a real call.
        route = options
    queue = route.get("queue") or app.conf.task_default_queue
    return str(getattr(queue, "name", queue))


def _rate(task: Task) -> Rate | None:
    """Celery spaces a task's starts evenly, so "60/m" is one a second and never 60 at once."""
    if task.app.conf.worker_disable_rate_limits:
        return None
    try:
        each_second = rate(task.rate_limit)
    except (KeyError, TypeError, ValueError):
        raise InvalidOption(
            f'{task.name}: rate_limit must be like "10/s" or "10/m", not {task.rate_limit!r}.'
        ) from None
    if each_second > 0:
        starts = math.ceil(each_second)
        return Rate(starts, seconds=starts / each_second)
    return None
